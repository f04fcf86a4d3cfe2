"""Show the site's folder, and nothing else, to browsers on this computer."""

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from forecast.errors import InputError

_LOCAL = ("127.0.0.1", "localhost")


class _Pages(SimpleHTTPRequestHandler):
    # Windows takes these from its registry, where they are often wrong.
    extensions_map = {".js": "text/javascript", ".css": "text/css"}  # noqa: RUF012

    def send_head(self) -> Any:
        # Another site can point its own name at loopback, so the name asked for is checked too.
        if self.headers.get("Host", "").lower().partition(":")[0] not in _LOCAL:
            return self.send_error(HTTPStatus.FORBIDDEN)
        if not self._is_a_page():
            return self.send_error(HTTPStatus.NOT_FOUND)
        del self.headers["If-Modified-Since"]  # a replaced bulletin's file may be the older one
        return super().send_head()

    def _is_a_page(self) -> bool:
        """Not a folder's listing, a hidden file, or a link that leads out."""
        site = Path(self.directory)
        try:
            path = Path(self.translate_path(self.path))
            path = (path / "index.html" if path == site else path).resolve()
            return path.is_file() and not any(p[0] == "." for p in path.relative_to(site).parts)
        except (ValueError, OSError):
            return False

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        super().end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not logged."""


def page_server(site: Path, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer((_LOCAL[0], port), partial(_Pages, directory=site.resolve()))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Choose another with --port."
        ) from None
