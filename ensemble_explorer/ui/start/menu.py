"""What a server adds to the explorer's header: the user, and the model's own commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

import panel as pn
import param

from ...support.errors import ExplorerError
from ...support.icons import icon
from ...support.markup import Node, beside, h
from ..toolkit.elements import checkbox
from ..toolkit.files import FileSurface

if TYPE_CHECKING:
    from ...server.uploads import Upload


class Owned(NamedTuple):
    """The visitor's own upload, and how the tab leaves it."""

    upload: Upload
    delete: Callable[[], None]
    start_again: Callable[[], None]


class Menu(pn.viewable.Viewer):
    """Who is logged in; and download, share and delete, where they apply.

    Parameters
    ----------
    user : str or None
    trained : callable, optional
        Gives the name and the text of a trained model's file.
    owned : Owned, optional
    """

    is_open = param.Boolean()
    is_doomed = param.Boolean(doc="Whether a deletion awaits confirmation.")
    problem = param.String()

    def __init__(
        self,
        user: str | None,
        trained: Callable[[], tuple[str, str]] | None = None,
        owned: Owned | None = None,
    ) -> None:
        super().__init__()
        self._user, self._trained, self._owned = user, trained, owned
        actions: dict[str, Any] = {
            "show": lambda is_open: self.param.update(is_open=bool(is_open), is_doomed=False)
        }
        if trained:
            actions["download"] = lambda: self._download(*trained())
        if owned:
            actions |= {
                "share": lambda is_shared: owned.upload.change(is_shared=bool(is_shared)),
                "again": owned.start_again,
                "doom": lambda name: self.param.update(is_doomed=bool(name)),
                "delete": lambda _: owned.delete(),
            }
        css = beside(__file__, "menu.css")
        self._surface = FileSurface(self._render, actions, guard=self._acting, css=css)

    def __panel__(self) -> FileSurface:
        return self._surface

    @contextmanager
    def _acting(self) -> Iterator[None]:
        self.problem = ""
        try:
            yield
            if self._owned:
                self._owned.upload.reread()  # Another tab may have shared it.
        except ExplorerError as error:
            self.problem = str(error)

    def _download(self, name: str, text: str) -> None:
        self._surface.download(name, "application/json", text)

    def _render(self) -> Node:
        has_commands = bool(self._trained or self._owned)
        label = "Model" if has_commands else "Account"
        button = h(
            "button.quiet.opener",
            h("span", label),
            icon("fold"),
            aria_label=label,
            aria_expanded=self.is_open,
            data_keeps_popover=True,
            on_click=("show", not self.is_open),
        )
        popover = self.is_open and h(
            "div.popover.stack",
            self._commands(),
            self.problem and h("p.broken", self.problem, role="alert"),
            account(self._user),
            role="dialog",
            aria_label=label,
            tabindex="-1",
            autofocus=True,
            on_escape=("show", False),
        )
        tag = "div.row.menu" if has_commands else "div.row.menu.bare"
        return h(tag, bool(has_commands or self._user) and button, popover, account(self._user))

    def _commands(self) -> Iterator[Any]:
        if self._trained:
            yield h("button", icon("download"), "Download the model", on_click="download")
        if not self._owned:
            return
        upload = self._owned.upload
        yield bool(self._trained) and h("button", "Train with other choices", on_click="again")
        is_shared = upload.record.is_shared
        yield checkbox("Share by link", is_shared, on_change="share")
        yield h(
            "p.small.muted",
            "Whoever can use this server and has this address sees the model and its rows."
            if is_shared
            else "No other visitor can open this page's address.",
        )
        days = upload.record.days
        yield h("p.small.muted", f"It is kept for {days:g} days after it was last opened.")
        yield deleting(upload, self.is_doomed)


def account(user: str | None) -> Node | None:
    """The user's name, and the way out."""
    address = f"{pn.state.rel_path or '.'}/logout"
    name = h("span.clip", user, title=f"Logged in as {user}")
    return h("div.row.account", name, h("a", "Log out", href=address)) if user else None


def deleting(upload: Upload, is_doomed: bool, **attributes: Any) -> Node:
    """A button that asks first. It calls the actions "doom" and "delete" with the upload's id."""
    if not is_doomed:
        return h("button.danger", "Delete", on_click=("doom", upload.id), key="ask", **attributes)
    # The question takes the button's place, so that a double click confirms nothing.
    return h(
        "div.stack.confirm",
        h("p", f"Delete {upload.name} and its files from the server? This cannot be undone."),
        h(
            "div.row",
            h("button", "Keep it", on_click=("doom", ""), autofocus=True),
            h("button.danger", "Delete for good", on_click=("delete", upload.id)),
        ),
        key="confirm",
    )


def kept_until(upload: Upload) -> str:
    """The day on which an upload goes unless it is opened."""
    day = date.fromtimestamp(upload.expiry)
    return f"{day.day} {day:%b %Y}"
