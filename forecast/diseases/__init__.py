"""The diseases that are built in: every ``Disease`` that a module of this package defines.

To add one, add a file here. Settings and surveys can define more.
"""

from importlib import import_module
from pkgutil import iter_modules

from forecast.diseases.disease import Disease
from forecast.weather.daily import HUMID_HOURS

__all__ = ["DISEASES", "HOURLY_RULES", "PUBLISHED"]

DISEASES = {
    value.key: value
    for module in iter_modules(__path__)
    for value in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Disease)
}
PUBLISHED = {model.name: model for disease in DISEASES.values() for model in disease.published}
HOURLY_RULES = (
    HUMID_HOURS,
    *dict.fromkeys(each.hourly for each in DISEASES.values() if each.hourly),
)
"""The hours that are counted each day, wherever stations or forecasts are hourly."""
