"""Access tokens for a mail server that takes no password (OAuth 2.0, RFC 6749)."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from data_sources.storage import atomic, digest
from forecast.errors import InputError

_MARGIN_S = 120  # a token is renewed this long before it expires


class TokenError(InputError):
    """No access token could be had."""


@dataclass
class Tokens:
    """Gets a token when first asked, and another when that one runs out.

    With a ``refresh_token`` it acts for the person who granted that, and otherwise as the
    application itself. Providers may replace a refresh token as it is used: the newest is kept in
    ``path``, until another is given.
    """

    url: str
    client_id: str
    scope: str | None
    timeout_s: float
    path: Path
    client_secret: str = field(default="", repr=False)
    refresh_token: str = field(default="", repr=False)
    _access: str = field(default="", repr=False)
    _expires: float = 0

    @property
    def expired(self) -> bool:
        return time.time() >= self._expires

    def access_token(self, *, renew: bool = False) -> str:
        if renew or self.expired:
            self._renew()
        return self._access

    def _renew(self) -> None:
        refresh = self._newest_refresh_token()
        form = {
            "grant_type": "refresh_token" if refresh else "client_credentials",
            "refresh_token": refresh,
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "scope": self.scope,
        }
        host = httpx.URL(self.url).host
        try:
            given = {name: value for name, value in form.items() if value}
            response = httpx.post(self.url, data=given, timeout=self.timeout_s)
            reply = dict(response.json())
        except httpx.HTTPError as error:
            raise TokenError(f"{host} cannot be reached for a token: {error}.") from None
        except (ValueError, TypeError):
            reply = {}
        if not isinstance(access := reply.get("access_token"), str):
            words = f"{reply.get('error', '')} {reply.get('error_description', '')}"
            for secret in filter(None, [refresh, self.client_secret]):
                words = words.replace(secret, "***")
            raise TokenError(
                f"{host} gave no token: {response.status_code} {' '.join(words.split())[:300]}. "
                "Check [mail.oauth], and whether the secret or the refresh token has expired."
            )
        lasts = float(reply.get("expires_in", 3600))
        self._access, self._expires = access, time.time() + max(lasts - _MARGIN_S, lasts / 2)
        if refresh and (newer := reply.get("refresh_token", refresh)) != refresh:
            self._keep(newer)

    def _newest_refresh_token(self) -> str:
        try:
            kept = json.loads(self.path.read_bytes())
            if kept["replaces"] == digest(self.refresh_token):
                return str(kept["refresh_token"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            pass
        return self.refresh_token

    def _keep(self, token: str) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic(self.path) as draft:
            draft.touch(mode=0o600)
            content = {"replaces": digest(self.refresh_token), "refresh_token": token}
            draft.write_text(json.dumps(content), encoding="utf-8")
