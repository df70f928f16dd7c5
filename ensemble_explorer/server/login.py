"""Who may come in: Panel's basic auth or OAuth, set up so that it cannot fail open."""

import ipaddress
import json
import os
import secrets
from argparse import Namespace
from pathlib import Path
from typing import Any

import panel as pn

from ..support.errors import DataError, suggestion


def is_loopback(host: str) -> bool:
    """Whether an address or name can be reached from this machine only."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def login_settings(args: Namespace) -> dict[str, Any]:
    """Keyword arguments for Panel's server. Refuses to open up without a login."""
    provider = args.oauth_provider or pn.config.oauth_provider
    users = _users(Path(args.basic_auth)) if args.basic_auth else pn.config.basic_auth
    if users and provider:
        raise DataError("Choose one way to log in: --basic-auth or --oauth-provider.")
    if not (users or provider):
        # A public name means that a proxy passes the network's requests on to loopback.
        names = [origin.rpartition(":")[0] or origin for origin in args.allow_websocket_origin]
        exposed = [name for name in [args.address, *names] if not is_loopback(name)]
        if exposed and not args.no_login:
            raise DataError(
                f"Serving at {exposed[0] or 'every address'} without a login would let anyone in; "
                "add --basic-auth FILE or --oauth-provider NAME, or accept that with --no-login."
            )
        return {}
    # Made before the server forks, so that all its processes accept the same cookies.
    settings = {"cookie_secret": pn.config.cookie_secret or secrets.token_urlsafe(32)}
    settings["logout_template"] = str(Path(__file__).with_name("logout.html"))
    if users:
        template = str(Path(__file__).with_name("login.html"))
        return settings | {"basic_auth": users, "login_template": template}
    _check_oauth(provider)
    return settings | {"oauth_provider": provider}


def _users(path: Path) -> dict[str, str]:
    # Given a name that is no file, Panel would take the name itself for everyone's password.
    try:
        users = json.loads(path.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot open the users file {path}: {error.strerror}.") from None
    except ValueError:
        users = None
    if not (
        users and isinstance(users, dict) and all(p and type(p) is str for p in users.values())
    ):
        raise DataError(f'{path} must hold names and passwords, as in {{"name": "password"}}.')
    return users


def _check_oauth(provider: str) -> None:
    from panel.auth import AUTH_PROVIDERS

    if provider not in AUTH_PROVIDERS:
        raise DataError(
            f"There is no OAuth provider {provider!r}; {suggestion(provider, AUTH_PROVIDERS)}"
        )
    for variable in "PANEL_OAUTH_KEY", "PANEL_OAUTH_SECRET":
        if not os.environ.get(variable) and (provider != "auth_code" or variable.endswith("KEY")):
            raise DataError(f"OAuth needs the environment variable {variable}; set it.")
