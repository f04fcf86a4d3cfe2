"""A stress model on disk: its training spectra and its plan, from which it is fitted again.

The plan holds every choice of bands and settings, so opening a model repeats no search.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from forecast.errors import InputError
from forecast.spectra.model import StressModel, YearCorrection
from forecast.spectra.plan import Plan
from forecast.spectra.rbvi import DesignedIndex
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra
from reports.model_files import ModelFile

_KIND = "spectra"
_MOST_CHANGED = 0.1


def save_model(model: StressModel, path: Path) -> None:
    samples, years = model.samples, model.years
    facts = {
        "label": model.label,
        "classes": model.classes,
        "ordered": samples.ordered,
        "plan": asdict(model.plan),
        "years": years and [years.year, years.reference, list(years.healthy)],
    }
    arrays: dict[str, Any] = {
        "nm": samples.spectra.nm,
        "reflectance": samples.spectra.values,
        "y": samples.y,
        "held_out": model.held_out,
        "probe": model.probe(),
    }
    if samples.groups is not None:
        arrays["groups"] = samples.groups
    if years:
        arrays["healthy"] = list(years.healthy.values())
    ModelFile(_KIND, facts, arrays).save(path)


def load_model(path: Path) -> tuple[StressModel, list[str]]:
    """The model, with a note if newer libraries have moved a few of its predictions."""
    file = ModelFile.load(path, _KIND)
    try:
        model, stored = _model(file), file.arrays["probe"]
        changed = (model.probe() != stored).mean()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. Fit it again.") from None
    drift = f"Fitted again with the libraries installed now, {path} changes {changed:.1%} of its "
    if changed > _MOST_CHANGED:
        raise InputError(f"{drift}predictions, so its scores no longer hold. Fit a new model.")
    return model, [f"{drift}predictions."] if changed else []


def _model(file: ModelFile) -> StressModel:
    facts, arrays = file.facts, file.arrays
    spectra = Spectra(arrays["nm"], arrays["reflectance"])
    years = None
    if facts["years"]:
        year, reference, names = facts["years"]
        years = YearCorrection(year, reference, dict(zip(names, arrays["healthy"], strict=True)))
    return StressModel(
        facts["label"],
        tuple(facts["classes"]),
        Samples(spectra, arrays["y"], arrays.get("groups"), facts["ordered"]),
        _plan(facts["plan"]),
        arrays["held_out"],
        years,
    )


def _plan(stored: dict[str, Any]) -> Plan:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    fields["designed"] = stored["designed"] and DesignedIndex(**stored["designed"])
    fields["seconds"] = tuple(map(_plan, stored["seconds"]))
    return Plan(**fields)
