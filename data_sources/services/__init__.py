"""Services of weather, scenes and maps: every ``Service`` that a module here gives a ``SOURCE``.

To add one, add a file that subclasses the ``Service`` of its kind: see ``stations``, ``modelled``,
``scenes`` and ``land``. Every run imports all the files, so each imports its own client only when
needed.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from data_sources.services.service import Service


@cache
def services(kind: str) -> dict[str, type[Service]]:
    """The services of one kind, such as "stations", by their ``source`` in the settings."""
    return {
        value.SOURCE: value
        for module in iter_modules(__path__)
        for value in vars(import_module(f"{__name__}.{module.name}")).values()
        if isinstance(value, type) and issubclass(value, Service)
        if "SOURCE" in vars(value) and kind == value.KIND
    }
