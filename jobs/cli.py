"""The command line."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from forecast.errors import InputError
from jobs import memory
from jobs.commands import archive, forecast, operations, plots, region, spectra
from jobs.commands.common import Paths

# More than a run imports. With Python's 700, collecting takes a tenth of a short run.
_OBJECTS_BETWEEN_COLLECTIONS = 400_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(region.app)
app.add_typer(forecast.app)
app.add_typer(operations.app)
app.add_typer(archive.app)
app.add_typer(spectra.app, name="spectra")
app.add_typer(plots.app, name="plots")


@app.callback()
def options(
    context: typer.Context,
    config: Annotated[Path, typer.Option("-c", "--config", help="The settings file.")] = Path(
        "phytocast.toml"
    ),
    home: Annotated[
        Path | None,
        typer.Option(help="Where everything is written; by default beside the settings."),
    ] = None,
) -> None:
    """Forecast crop disease from station weather."""
    context.obj = Paths(config, home)


def main() -> None:
    atexit.register(gc.freeze)  # so that Python need not search for garbage as it ends
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    memory.keep_for_reuse()
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("Error: out of memory. Give less at a time, or a coarser grid.", file=sys.stderr)
        sys.exit(1)
