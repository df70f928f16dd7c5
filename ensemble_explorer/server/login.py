"""Who may come in: passwords or Panel's OAuth, set up so that it cannot fail open."""

import ipaddress
import json
import os
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import panel as pn
from panel.auth import AUTH_PROVIDERS

from ..support.errors import DataError, suggestion
from .gate import Gate
from .logins import Logins
from .store import Store

_LONGEST_LOGIN_HOURS = 366 * 24


def is_loopback(host: str) -> bool:
    """Whether an address or name can be reached from this machine only."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def login_settings(args: Namespace, store: Store) -> dict[str, Any]:
    """Keyword arguments for Panel's server. Refuses to open up without a login."""
    provider = args.oauth_provider or pn.config.oauth_provider
    users_file = args.basic_auth or os.environ.get("PANEL_BASIC_AUTH")
    if users_file and provider:
        raise DataError("Choose one way to log in: --basic-auth or --oauth-provider.")
    if not (users_file or provider):
        # A public name means that a proxy passes the network's requests on to loopback.
        names = [origin.rpartition(":")[0] or origin for origin in args.allow_websocket_origin]
        exposed = [name for name in [args.address, *names] if not is_loopback(name)]
        if exposed and not args.no_login:
            raise DataError(
                f"Serving at {exposed[0] or 'every address'} without a login would let anyone in; "
                "add --basic-auth FILE or --oauth-provider NAME, or accept that with --no-login."
            )
        return {}
    hours = 24 * pn.config.oauth_expiry if args.login_hours is None else args.login_hours
    if not 0 < hours <= _LONGEST_LOGIN_HOURS:
        raise DataError(f"--login-hours is above 0 and at most a year's, not {hours:g}.")
    passwords = _users(Path(users_file)) if users_file else {}
    settings = _oauth_settings(provider) if provider else {}
    # Panel's name for the life of any login's cookies.
    pn.config.oauth_expiry = hours / 24  # type: ignore[misc]
    return settings | {
        "cookie_secret": pn.config.cookie_secret or store.secret(),
        "auth_provider": Gate(Logins(store.prepared("logins"), hours * 3600, passwords)),
    }


def _users(path: Path) -> dict[str, str]:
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


def _oauth_settings(provider: str) -> dict[str, Any]:
    if provider not in AUTH_PROVIDERS:
        raise DataError(
            f"There is no OAuth provider {provider!r}; {suggestion(provider, AUTH_PROVIDERS)}"
        )
    for variable in "PANEL_OAUTH_KEY", "PANEL_OAUTH_SECRET":
        if not os.environ.get(variable) and (provider != "auth_code" or variable.endswith("KEY")):
            raise DataError(f"OAuth needs the environment variable {variable}; set it.")
    key = pn.config.oauth_encryption_key
    if key and not find_spec("cryptography"):
        raise DataError("PANEL_OAUTH_ENCRYPTION needs a library: pip install cryptography.")
    pn.config.oauth_provider = provider  # type: ignore[misc]
    # Only `panel serve` reads the key's variable by itself.
    return {"oauth_encryption_key": key}
