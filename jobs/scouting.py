"""A disease's surveys as news for a morning's forecast."""

import logging
from datetime import datetime

from forecast.errors import InputError
from forecast.knowledge import Inputs
from forecast.nearby import Reports
from jobs.workspace import Workspace

log = logging.getLogger("phytocast")


def known_reports(workspace: Workspace, key: str, moment: datetime) -> Reports | None:
    """Those known at a moment. Surveys that cannot be read must not cost the region its bulletin."""
    if not workspace.settings.disease[key].surveys:
        return None
    try:
        known = Inputs(surveys=workspace.surveys(key)).known(moment).surveys
    except InputError as error:
        log.warning("Recent finds of %s are left out: %s", key, error)
        return None
    return Reports.of(known, workspace.region)
