"""What is known of a table's columns before any label is seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Roles:
    """Each role lists column numbers.

    ``traits`` describe the field rather than its weather. ``signs`` says which way a column must
    push the risk. ``smooth`` and ``published`` give those models' columns, and ``reserved`` the
    columns that no other model may read.
    """

    traits: tuple[int, ...] = ()
    signs: Mapping[int, int] = field(default_factory=dict)
    published: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    smooth: tuple[int, ...] = ()
    reserved: tuple[int, ...] = ()
