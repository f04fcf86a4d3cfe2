"""[mail] and [schedule]"""

from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from data_sources.recipients import RECIPIENT_COLUMNS, plain_address
from data_sources.settings import File, MonthDay, Pattern, Section
from forecast.errors import one_of

PASSWORD_VARIABLE = "PHYTOCAST_SMTP_PASSWORD"


def _address(text: str) -> str:
    try:
        return plain_address(text)
    except ValueError as error:
        raise ValueError(f"{text!r} {error}") from None


def _sender(text: str) -> str:
    _address(text)
    return text


def _clock_time(given: Any) -> time:
    try:
        clock = time.fromisoformat(str(given).zfill(5) if ":" in str(given) else "")
    except ValueError:
        clock = None
    if clock is None or clock.tzinfo:
        raise ValueError(f'{given!r} is not a time on the region\'s clocks. Write it as "06:00".')
    return clock


def _host(text: str) -> str:
    if not text or text.count(":") == 1 or any(c.isspace() or c in "/@" for c in text):
        raise ValueError('give only a name, such as "smtp.example.org". The port has its own key.')
    return text


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[
    tuple[Address, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class MailSettings(Section):
    host: Annotated[str, AfterValidator(_host)]
    port: int | None = Field(None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] | None = None
    ca_file: File | None = None
    username: str | None = None
    timeout_s: float = Field(120, gt=0, le=3600)
    sender: Annotated[str, AfterValidator(_sender)]
    reply_to: Address | None = None
    operator: Addresses = ()
    recipients: Pattern | None = None  # a missing list must stop the mail, not the forecast
    columns: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, given: Any) -> Any:
        if isinstance(given, dict) and "password" in given:
            raise ValueError(
                f"a password does not belong in this file. Remove it, and set {PASSWORD_VARIABLE} "
                "in the environment."
            )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.columns:
            one_of(name, RECIPIENT_COLUMNS, "a column of ours (ours go on the left)")
        if self.username and self.security == "none":
            raise ValueError(
                'security = "none" would send the password in the clear. Remove it or username.'
            )
        return self

    @property
    def operators(self) -> tuple[str, ...]:
        """Who hears of failures. Somebody must, so the default is whoever reads the replies."""
        return self.operator or (self.reply_to or plain_address(self.sender),)


class ScheduleSettings(Section):
    at: Annotated[time, BeforeValidator(_clock_time)] = time(6)
    season: tuple[MonthDay, MonthDay] | None = None
    retry_minutes: int = Field(default=15, ge=1, le=240)
