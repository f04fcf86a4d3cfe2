"""`send` against a real SMTP server: TLS, failures, and the ledger."""

import re
import smtplib
import sqlite3
import subprocess
import sys
from contextlib import closing
from email import message_from_bytes, policy
from pathlib import Path

import pytest

from data_sources.storage import locked
from jobs.operations.send import send
from jobs.settings.sections import PASSWORD_VARIABLE
from reports.mail.delivery import Server, SmtpConnection
from tests.support.mail import PASSWORD, USERNAME, MailServer, plain

B = "b@example.org"


@pytest.fixture(autouse=True)
def issued(service):
    return service.issue()


def test_each_reader_gets_one_message_and_sees_no_other_reader(service, server):
    first, again = service("send"), service("send")

    assert (first.status, first.out) == (0, "Sent 3; 0 needed nothing more.\n")
    assert (again.status, again.out) == (0, "Sent 0; 3 needed nothing more.\n")
    assert [to for to, _ in server.received] == [[f"{name}@example.org"] for name in "abc"]
    assert server.logins == [USERNAME]
    # Whole addresses only: a Message-ID may end in any of these letters.
    assert set(re.findall(rb"\b[abc]@example\.org", server.received[1][1])) == {B.encode()}
    assert len({server.to(name)[0]["Message-ID"] for name in "abc"}) == 3


@pytest.mark.parametrize("security", ["tls", "none"])
def test_the_other_kinds_of_connection(service, tmp_path, security):
    with MailServer(tmp_path, security) as service.server:
        service.configure()

        assert service("send").status == 0
        assert service.server.counts() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize(
    ("certified", "changes"), [("127.0.0.1", {"ca_file": None}), ("mail.example.org", {})]
)
def test_an_untrusted_or_misnamed_server_gets_neither_password_nor_mail(
    service, tmp_path, security, certified, changes
):
    with MailServer(tmp_path, security, certified) as service.server:
        service.configure(**changes)

        result = service("send")

    assert result.status == 1
    assert "certificate that cannot be trusted" in result.err
    assert service.server.logins == service.server.received == []


def test_by_default_a_server_without_tls_gets_nothing(service, tmp_path):
    with MailServer(tmp_path, "none") as service.server:
        service.configure(security=None, username=USERNAME)

        result = service("send")

    assert "STARTTLS extension not supported" in result.err
    assert service.server.logins == service.server.received == []


@pytest.mark.parametrize(
    ("password", "message"),
    [("", PASSWORD_VARIABLE), ("mistyped", "refused the login"), ("senha-é", "in ASCII")],
)
def test_a_bad_password_is_explained_and_costs_no_mail(
    service, server, monkeypatch, password, message
):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    failed = service("send")
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)

    assert failed.status == 1
    assert message in failed.err
    assert service("send").status == 0
    assert server.counts() == {"a": 1, "b": 1, "c": 1}


def test_a_refused_reader_costs_the_others_nothing_and_is_retried_only_by_hand(service, server):
    server.replies[B] = ["550 No such user"]

    result = service("send")

    assert result.status == 1
    assert f"refused for {B}: 550 No such user" in result.err
    assert send(service.workspace)[0] == 0
    assert server.counts() == {"a": 1, "c": 1}
    assert service("send").status == 0
    assert server.counts() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("stage", ["replies", "endings"])
def test_a_deferred_message_is_resumed(service, server, stage):
    getattr(server, stage)[B] = ["451 Try later"]

    result = service("send")

    assert result.status == 1
    assert f"unsent for 1 of its readers. For {B}: 451 Try later" in result.err
    assert send(service.workspace)[0] == 1
    assert server.counts() == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("reply", ["drop", "421 Too many messages"])
def test_a_connection_lost_before_the_message_is_made_again(service, server, reply):
    server.replies[B] = [reply]

    assert service("send").status == 0
    assert server.counts() == {"a": 1, "b": 1, "c": 1}


def test_a_connection_lost_within_the_message_is_safe_to_retry(service, server, monkeypatch):
    cuts = [True]

    def cut_once(smtp, data, send=smtplib.SMTP.send):
        if len(data) > 10_000 and cuts and cuts.pop():
            send(smtp, data[:5000])
            smtp.close()
        send(smtp, data)

    monkeypatch.setattr(smtplib.SMTP, "send", cut_once)

    assert service("send").status == 0
    assert not cuts
    assert server.counts() == {"a": 1, "b": 1, "c": 1}


def test_a_message_that_may_have_arrived_is_sent_again_only_when_a_person_asks(service, server):
    server.endings[B] = ["keep and drop"]

    results = [service("send"), service("send")]

    assert all(f"may or may not have reached {B}" in result.err for result in results)
    assert server.counts() == {"a": 1, "b": 1, "c": 1}
    assert service("send", "--resend-unconfirmed").status == 0
    assert server.counts() == {"a": 1, "b": 2, "c": 1}
    assert len({message["Message-ID"] for message in server.to("b")}) == 1


def test_a_server_that_drops_every_message_leaves_few_in_doubt(service, server):
    service.readers(*"abcdef")
    server.endings = {f"{name}@example.org": ["drop"] for name in "abcdef"}

    _, left = send(service.workspace)

    assert (len(left.stuck), len(left.letters)) == (3, 3)


def test_a_process_killed_in_mid_delivery_leaves_one_in_doubt_and_no_lock(service, server):
    command = ["-c", service.home / "phytocast.toml", "send", "--date", "2024-09-20"]
    process = subprocess.Popen([sys.executable, "-c", "import jobs.cli as c; c.main()", *command])

    def kill_at_the_second():
        if len(server.received) == 2:
            process.kill()
            process.wait()

    server.after_keeping = kill_at_the_second
    assert process.wait(300) != 0

    result = service("send")

    assert server.counts() == {"a": 1, "b": 1, "c": 1}
    assert f"may or may not have reached {B}: phytocast stopped while sending" in result.err


def test_nothing_is_sent_that_the_ledger_cannot_record(service, server):
    (service.home / "mail" / "ledger.sqlite-journal").mkdir(parents=True)

    result = service("send")

    assert "ledger.sqlite cannot be used" in result.err
    assert server.received == []


def test_a_ledger_from_a_later_release_is_refused(service, server):
    service("send")
    with closing(sqlite3.connect(service.home / "mail" / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")

    assert "has ledger format 99" in service("send").err


def test_two_senders_never_overlap(service, server):
    with locked(service.home):
        assert "Another phytocast" in service("send").err

    assert server.received == []


def test_a_dry_run_writes_what_would_be_sent_and_records_nothing(service, server, monkeypatch):
    with monkeypatch.context() as without:
        without.delenv(PASSWORD_VARIABLE)
        paths = [Path(line) for line in service("send", "--dry-run").out.splitlines()]
    drafts = [message_from_bytes(path.read_bytes(), policy=policy.default) for path in paths]

    assert [path.name for path in paths] == [
        f"000{n + 1}-{'abc'[n]}@example.org.eml" for n in range(3)
    ]
    assert server.received == []
    service("send")
    assert [plain(draft) for draft in drafts] == [plain(server.to(name)[0]) for name in "abc"]
    assert service("send", "--dry-run").out == ""
    assert not any(path.exists() for path in paths)


def test_a_copy_goes_to_one_address_and_not_in_the_ledger(service, server):
    assert service("send", "--to", B).status == 0
    assert server.counts() == {"b": 1}
    service("send")
    assert len({message["Message-ID"] for message in server.to("b")}) == 2


def test_a_line_that_is_a_full_stop_does_not_end_the_message(server):
    content = b"Subject: dots\r\n\r\none\r\n.\r\n..two\r\n"
    remote = Server("127.0.0.1", server.port, "starttls", 60, server.ca_file, USERNAME, PASSWORD)

    with closing(SmtpConnection(remote, "bulletin@example.org")) as connection:
        connection.deliver(B, content)

    assert server.received == [([B], content)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"password": "hunter22"}, f"set {PASSWORD_VARIABLE}"),
        ({"security": "none"}, "password in the clear"),
        ({"sender": "the office"}, "mail.sender: 'the office' is not one email address"),
        ({"host": "127.0.0.1:25"}, "The port has its own key"),
        ({"recipients": "lost.csv"}, "lost.csv cannot be read"),
        ({"more": '[schedule]\nat = "6 am"'}, 'Write it as "06:00"'),
    ],
)
def test_bad_settings_are_explained(service, changes, message):
    service.configure(**changes)

    result = service("send")

    assert result.status == 1
    assert message in result.err
    assert "hunter22" not in result.err
