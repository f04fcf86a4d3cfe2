"""Commands that run and deliver unattended."""

import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from forecast.errors import InputError
from jobs.commands.common import date_option, open_workspace, tell

app = typer.Typer()


@app.command()
def schedule(
    context: typer.Context,
    once: Annotated[
        bool, typer.Option("--once", help="Do what is left of today's work now, and exit.")
    ] = False,
) -> None:
    """Fetch, forecast and email every morning of the season, until stopped."""
    from jobs.operations.scheduler import schedule

    if not schedule(open_workspace(context), once=once):
        raise typer.Exit(1)


@app.command()
def send(
    context: typer.Context,
    day: Annotated[date | None, date_option("--date", "The issue date; by default today.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write .eml files, and send nothing.")
    ] = False,
    resend: Annotated[
        bool, typer.Option("--resend-unconfirmed", help="Also send what may have arrived.")
    ] = False,
    to: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send only a copy, to try the settings.")
    ] = None,
) -> None:
    """Email the bulletin to each reader who has not had it."""
    from jobs.operations.logs import logging_to, redact
    from jobs.operations.send import send, send_copy, write_drafts

    workspace = open_workspace(context)
    if to is not None:
        if dry_run or resend:
            raise InputError("--to goes with --date alone.")
        send_copy(workspace, day, to)
        print(f"Sent a copy to {to}.")
        return
    if dry_run:
        drafts, outbox = write_drafts(workspace, day, resend=resend)
        for path in drafts:
            print(path)
        print(f"{len(drafts)} to send; {outbox.served} need nothing more.", file=sys.stderr)
        problems = outbox.problems
    else:
        file, zone = workspace.home / "logs" / "send.log", workspace.settings.region.timezone
        with logging_to(file, zone, echo=False):
            sent, outbox = send(workspace, day, by_hand=True, resend=resend)
        print(f"Sent {sent}; {max(outbox.served - sent, 0)} needed nothing more.")
        problems = outbox.problems + ([outbox.unsent] if outbox.letters else [])
    if problems:
        raise InputError(redact("\n".join(problems)))


@app.command()
def comment(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="Plain text, printed under the advice.")] = "",
    signed: Annotated[str, typer.Option(help="Who says so.")] = "",
    day: Annotated[date | None, date_option("--date", "Today, or a day to come.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Withdraw the comment.")] = False,
) -> None:
    """Add a signed comment to a day's bulletin. One that is already out gets a new revision."""
    from jobs.run import run
    from reports.archive.revisions import current_revision
    from reports.bulletin.comments import remove_comment, save_comment
    from reports.web.site import refresh_after_run

    workspace = open_workspace(context)
    today = workspace.now().date()
    if (day := day or today) < today:
        raise InputError(f"{day} is past, and its bulletin stays as it was issued.")
    if remove and (text or signed):
        raise InputError("Give either a comment or --remove.")
    if remove:
        remove_comment(workspace.home, day)
    else:
        save_comment(workspace.home, day, text, signed)
    if current_revision(workspace.home, day):
        print(run(workspace, day))
        refresh_after_run(workspace.home, workspace.path.parent)
    else:
        print(f"The bulletin of {day} will carry {'no' if remove else 'this'} comment.")


@app.command()
def language(
    context: typer.Context,
    code: Annotated[str, typer.Argument(help="The language's code, such as fr or pt-PT.")],
) -> None:
    """Start a language: write the file to translate, beside the settings."""
    from jobs.languages import start_language

    print(start_language(context.obj.config.parent, code))


@app.command()
def links(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write. Keep it secret.")] = None,
    revoke: Annotated[
        list[str] | None, typer.Option(metavar="EMAIL", help="Replace this reader's link first.")
    ] = None,
) -> None:
    """List the address of each reader's private page."""
    from jobs.readers import write_links

    if not (out or revoke):
        raise InputError("Give --out F.csv, --revoke EMAIL, or both.")
    tell(write_links(open_workspace(context), out, revoke or ()))
    print(out or "The next message will hold the new link.")


@app.command()
def withdraw(
    context: typer.Context,
    entry: Annotated[int, typer.Argument(min=1, max=10**15, help="Its number in the view diary.")],
) -> None:
    """Take back an entry that a reader made on their private page."""
    from data_sources.storage.diary import DiaryStore

    workspace = open_workspace(context)
    store = DiaryStore(workspace.home)
    if not (store.path.exists() and store.withdraw(entry, workspace.now())):
        raise InputError(f"The diary has no entry {entry}. See `phytocast query 'FROM diary'`.")
    print(f"Entry {entry} is withdrawn.")


@app.command()
def status(context: typer.Context) -> None:
    """Show the health of the jobs, sources and mail. Exits with 1 if something needs a person."""
    from jobs.operations.status import health

    report = health(open_workspace(context))
    print(report)
    if report.problems:
        raise typer.Exit(1)
