"""Noticing that there are new surveys to learn from."""

import hashlib

from forecast.knowledge import Inputs, morning_of
from jobs.project import Project

_LEARNING = {"epidemic_at", "epidemic_above", "model", "variables", "stages"}


def surveys_digest(project: Project) -> str:
    """Changes when a survey is added, corrected or becomes known, or what is learnt changes.

    It is empty while no survey is known.
    """
    parts = []
    for key, own in project.settings.disease.items():
        if own.surveys:
            inputs = Inputs(surveys=project.surveys(key))
            known = inputs.known(morning_of(project.now().date())).surveys
            if known is not None and len(known):
                rows = sorted(known.to_csv(index=False).splitlines())
                parts.append((key, own.model_dump_json(include=_LEARNING), rows))
    return hashlib.sha256(repr(parts).encode()).hexdigest() if parts else ""
