"""Files to and from the visitor."""

from base64 import b64encode

from ...support.markup import beside
from .surface import SCRIPT, Surface


class FileSurface(Surface):
    """A surface that also hands over files, and sends a chosen one to its action "load".

    A button with ``data_chooses=True`` opens the surface's ``<input type="file">``, whose
    ``data_limit`` is in bytes. The action gets the file's name and its content in Base64.
    Files travel through the page's own connection, so a login covers them.
    """

    _esm = SCRIPT + beside(__file__, "files.js")

    def download(self, name: str, kind: str, content: str | bytes) -> None:
        """Have the browser save a file of a media type."""
        data = content.encode(errors="replace") if isinstance(content, str) else content
        self._send_msg({"name": name, "kind": kind, "encoded": b64encode(data).decode()})
