"""Email the operator about each problem, once."""

from collections.abc import Mapping
from datetime import timedelta

from data_sources.storage import digest
from jobs.operations.journal import Journal
from jobs.operations.logs import log
from jobs.operations.send import send_note
from jobs.project import Project
from reports.mail.smtp import MailError

_KEPT, _MOST_SHOWN = timedelta(days=30), 50


def untold(project: Project, journal: Journal, problems: Mapping[str, str]) -> list[str]:
    """The operators who have yet to hear of one of the problems, which come by key."""
    operators = project.settings.mail.operators if project.settings.mail else ()
    return [
        to for to in operators if any(digest(to, key) not in journal.alerts for key in problems)
    ]


def alert(project: Project, journal: Journal, problems: Mapping[str, str]) -> None:
    today, texts = project.now().date(), list(problems.values())
    subject = f"phytocast needs attention: {project.settings.region.name}, {today}"
    if len(texts) > _MOST_SHOWN:
        texts = [*texts[:_MOST_SHOWN], f"There are {len(texts) - _MOST_SHOWN} more."]
    ending = (
        "Failed jobs are tried again by themselves. `phytocast status` shows how things stand, "
        f"and the log is {project.home.resolve() / 'logs' / 'schedule.log'}."
    )
    failures = []
    journal.alerts = {mark: day for mark, day in journal.alerts.items() if today - day < _KEPT}
    for operator in untold(project, journal, problems):
        state, detail = send_note(project, operator, subject, "\n\n".join([*texts, ending]))
        if state in ("sent", "unconfirmed"):
            log.info("alert: told %s", operator)
            journal.alerts |= {digest(operator, key): today for key in problems}
        else:
            failures.append(f"The alert for {operator} was {state}: {detail}.")
    if failures:
        raise MailError(" ".join(failures))
