"""Whose tab this is: a user's where there is a login, and otherwise a browser's."""

import re
import secrets
from dataclasses import dataclass
from typing import Any

import panel as pn
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.web import OutputTransform

from .logins import digest

BROWSER_COOKIE = "explorer_browser"

_KEY = re.compile("[0-9a-f]{32}")
_LONGEST_COOKIE_SECONDS = 400 * 86_400  # Browsers allow no more.


@dataclass(frozen=True)
class Visitor:
    """A user's name, or the random key that a browser keeps in a cookie."""

    user: str | None
    browser_key: str

    @classmethod
    def current(cls) -> Visitor:
        """The visitor whose page is being made."""
        key = pn.state.cookies.get(BROWSER_COOKIE, "")
        # Panel calls all who skip an optional login "guest", yet they are different people.
        user = pn.state.user if "user" in pn.state.cookies else None
        return cls(user, key if _KEY.fullmatch(key) else secrets.token_hex(16))

    @property
    def owner(self) -> str:
        """The name of their folder in the store."""
        return digest("user", self.user) if self.user else digest("browser", self.browser_key)

    @property
    def cookie(self) -> str:
        """What the page stores in a new browser: under ``panel serve`` we can send no header."""
        return "" if self.user else _cookie(self.browser_key)


class RenewBrowserCookie(OutputTransform):
    """Sends the cookie back with each page, since Safari drops a script's after a week."""

    def __init__(self, request: HTTPServerRequest) -> None:
        self._key = morsel.value if (morsel := request.cookies.get(BROWSER_COOKIE)) else ""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> Any:
        is_page = status_code == 200 and headers.get("Cache-Control") == "no-store"
        if is_page and _KEY.fullmatch(self._key):
            headers.add("Set-Cookie", _cookie(self._key))
        return status_code, headers, chunk


def _cookie(key: str) -> str:
    return f"{BROWSER_COOKIE}={key}; Max-Age={_LONGEST_COOKIE_SECONDS}; Path=/; SameSite=Lax"
