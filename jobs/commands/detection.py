"""Options that the commands on spectra and on plots share."""

from typing import Annotated, Literal

import typer

Target = Annotated[
    Literal["class", "amount"] | None, typer.Option(help="What the label is, if in doubt.")
]
Group = Annotated[
    str | None,
    typer.Option(help="A column to hold out whole, or none. By default, an evident plot or plant."),
]
ClassWeights = Annotated[
    str | None, typer.Option(help="The cost of missing each class: rust=3, balanced or none.")
]
Sensitivity = Annotated[
    float | None, typer.Option(help="The share of stressed rows that must be found, as 0.95.")
]
SkipUnreadable = Annotated[
    bool, typer.Option("--skip-unreadable", help="List files that cannot be read, and go on.")
]
