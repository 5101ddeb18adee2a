"""The two pages of `kernelgate setup`: one sends the manifest to GitHub, and GitHub returns to the other."""

import json
import secrets
import threading
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from bot.github.app import CONTENTS_ACCESS, PERMISSIONS
from bot.install.registration import Registration, manifest
from bot.report.evidence.frame import render_page
from rules.errors import InputError


class SetupSite(ThreadingHTTPServer):
    """It answers only requests that carry its `state`, so nobody else can have an App of theirs saved here."""

    def __init__(self, host: str, port: int, registration: Registration, form_url: str, name: str, url: str) -> None:
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port") from None
        self.state = secrets.token_urlsafe(24)
        self.registration = registration
        self.form_url = f"{form_url}?state={self.state}"
        self.manifest: Callable[[str, str], object] = partial(manifest, name, url)
        self.ending: str | InputError | None = None
        self.one_at_a_time = threading.Lock()

    def wait(self) -> str:
        """Serve until GitHub has sent the browser back. Gives the address at which to install the App."""
        self.serve_forever(0.1)
        if isinstance(self.ending, InputError):
            raise self.ending
        return str(self.ending)


class _Handler(BaseHTTPRequestHandler):
    server: SetupSite

    def do_GET(self) -> None:
        site, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        if not secrets.compare_digest(query.get("state", "").encode(), site.state.encode()):
            self._page(HTTPStatus.FORBIDDEN, error="Open the address that `kernelgate setup` printed.")
        elif "code" in query:
            self._finish(query["code"])
        else:
            # The browser's own name for this server holds through a tunnel or a container's port.
            back = f"http://{self.headers['Host']}/"
            written = {contents: json.dumps(site.manifest(back, contents)) for contents in CONTENTS_ACCESS}
            self._page(HTTPStatus.OK, form_url=site.form_url, manifests=written, permissions=PERMISSIONS)

    def _finish(self, code: str) -> None:
        site = self.server
        with site.one_at_a_time:
            try:
                site.ending = site.ending or site.registration.complete(code)
            except InputError as error:
                site.ending = error
        try:
            if isinstance(site.ending, InputError):
                self._page(HTTPStatus.BAD_GATEWAY, error=str(site.ending))
            else:
                self._page(HTTPStatus.OK, install_url=site.ending)
        finally:
            site.shutdown()

    def _page(self, status: HTTPStatus, **context: object) -> None:
        body = render_page("bot.install", "setup.html.j2", **context).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Nothing, since the addresses hold the code."""
