"""Letting requests in for as long as their login holds, and no longer."""

import hmac
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from weakref import WeakKeyDictionary

import panel as pn
from bokeh.server.auth_provider import AuthProvider
from panel.auth import AUTH_COOKIES, OAuthProvider, cookie_options
from tornado.web import RequestHandler
from tornado.websocket import WebSocketHandler

from .logins import Logins

LOGIN_COOKIE = "explorer_login"

_HERE = Path(__file__).parent


class Gate(AuthProvider):
    """Asks for a password, or else Panel's OAuth, who a visitor is; `Logins` has the last word."""

    login_url, logout_url = "/login", "/logout"

    def __init__(self, logins: Logins) -> None:
        self.logins = logins
        self._oauth = None if logins.passwords else OAuthProvider()
        self._sockets: WeakKeyDictionary[WebSocketHandler, str] = WeakKeyDictionary()
        super().__init__()

    async def get_user_async(self, handler: Any) -> str | None:  # type: ignore[override]
        """The user of a request. Bokeh asks once, even for a websocket that stays for days."""
        user = await self._oauth.get_user_async(handler) if self._oauth else _signed_user(handler)
        if not self.admits(handler, user):
            return None
        if isinstance(handler, WebSocketHandler):
            self._sockets[handler] = user or ""
        return user

    def admits(self, handler: RequestHandler, user: str | None) -> bool:
        """Whether a request carries a login of this user that still holds."""
        return bool(user and self.logins.holds(user, handler.get_cookie(LOGIN_COOKIE, "")))

    def close_ended_tabs(self) -> None:
        """Hang up on those of this process's tabs whose login has ended."""
        for socket, user in list(self._sockets.items()):
            if not self.admits(socket, user):
                socket.close(1008, "The login has ended.")

    @property
    def login_handler(self) -> type[RequestHandler]:
        asking = (_KeepsFragment, self._oauth.login_handler) if self._oauth else (_PasswordForm,)
        return type("Login", (_BeginsLogin, *asking), {"gate": self})

    @property
    def logout_handler(self) -> type[RequestHandler]:
        return type("Logout", (_Logout,), {"gate": self})


class _BeginsLogin(RequestHandler):
    gate: Gate

    def set_secure_cookie(self, name: str, value: Any, **options: Any) -> None:  # type: ignore[override]
        # Panel has no hook for a successful login. All its providers end by setting this cookie.
        self.set_signed_cookie(name, value, **options)
        if name == "user":
            self.set_cookie(LOGIN_COOKIE, self.gate.logins.begin(value), **options)
            self.current_user = value


class _KeepsFragment(RequestHandler):
    """A link's scenarios stand after the #, which would not survive the provider's own form."""

    def redirect(self, url: str, *arguments: Any, **options: Any) -> None:
        if self.request.headers.get("Sec-Fetch-Dest") == "document":
            self.set_header("Cache-Control", "no-store")
            self.render(str(_HERE / "passing.html"), to=url, is_back=bool(self.current_user))
        else:
            super().redirect(url, *arguments, **options)


class _PasswordForm(RequestHandler):
    """Panel's form keeps the wanted address in a cookie, which a typo or a second tab replaces."""

    gate: Gate

    def get(self) -> None:
        self.render(str(_HERE / "login.html"), failed=False)

    def post(self) -> None:
        user = self.get_argument("username", "")
        if not _matches(self.gate.logins.passwords, user, self.get_argument("password", "", False)):
            self.render(str(_HERE / "login.html"), failed=True)
            return
        days = pn.config.oauth_expiry
        self.set_secure_cookie("user", user, expires_days=days, **cookie_options(self))
        # There is one page, so only the query is taken, and no link can lead to another site.
        query = self.get_argument("next", "").partition("?")[2]
        self.redirect(f"./?{quote(query, safe='%&=+')}" if query else "./")


class _Logout(RequestHandler):
    gate: Gate

    def get(self) -> None:
        if (user := _signed_user(self)) and self.gate.admits(self, user):
            self.gate.logins.end(user)
            self.gate.close_ended_tabs()
        for name in (*AUTH_COOKIES, LOGIN_COOKIE):
            self.clear_cookie(name, path=pn.config.cookie_path)
        self.set_header("Cache-Control", "no-store")
        self.render(str(_HERE / "logout.html"))


def _signed_user(handler: RequestHandler) -> str | None:
    user = handler.get_signed_cookie("user", max_age_days=pn.config.oauth_expiry)
    return user.decode() if user else None


def _matches(passwords: Mapping[str, str], user: str, typed: str) -> bool:
    is_same = hmac.compare_digest(passwords.get(user, "").encode(), typed.encode())
    return is_same and user in passwords
