"""Noticing that there are new surveys to learn from."""

import hashlib
from dataclasses import replace

from data_sources.surveys import read_surveys
from forecast.knowledge import Inputs, morning_of
from jobs.project import Project


def surveys_digest(project: Project) -> str:
    """Changes when a survey is added, corrected or becomes known, or an epidemic is redefined.

    It is empty while no survey is known.
    """
    parts = []
    for key, own in project.settings.disease.items():
        if own.surveys:
            layout = replace(own.layout, columns={"value": own.value_column, **own.columns})
            inputs = Inputs(surveys=read_surveys(own.surveys, layout, project.region))
            known = inputs.known(morning_of(project.now().date())).surveys
            if known is not None and len(known):
                rows = sorted(known.to_csv(index=False).splitlines())
                parts.append((key, own.epidemic_at, own.epidemic_above, rows))
    return hashlib.sha256(repr(parts).encode()).hexdigest() if parts else ""
