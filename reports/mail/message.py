"""Headers. Whatever text goes into one stays text, on one line."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime, formataddr

_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")


@dataclass(frozen=True)
class Sender:
    name: str
    address: str
    reply_to: str | None = None

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]


def one_line(text: str) -> str:
    visible = (" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    return " ".join("".join(visible).split())


def new_message(sender: Sender, to: str, subject: str, identity: str) -> EmailMessage:
    """A message to one address, with no body yet."""
    message, name, subject = EmailMessage(_POLICY), one_line(sender.name), one_line(subject)
    # Assigning a header would decode any =?...?= in it, so these two are encoded here.
    if _is_plain(name):
        message.set_raw("From", formataddr((name, sender.address)))
    else:
        message.set_raw("From", f"{Header(name, 'utf-8').encode()}\n <{sender.address}>")
    charset = "ascii" if _is_plain(subject) else "utf-8"
    message.set_raw("Subject", Header(subject, charset, header_name="Subject").encode())
    message["To"] = to
    if sender.reply_to:
        message["Reply-To"] = sender.reply_to
    message["Date"] = format_datetime(datetime.now(UTC))
    message.set_raw("Message-ID", f"<{identity}@{sender.domain}>")
    message["Auto-Submitted"] = "auto-generated"
    return message


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text
