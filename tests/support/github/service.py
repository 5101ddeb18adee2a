"""A stand-in for GitHub on loopback: the REST API, git over HTTP, and signed webhooks.

It answers at `/api/v3`, as GitHub Enterprise Server does.
"""

import base64
import contextlib
import functools
import hashlib
import hmac
import http.client
import itertools
import json
import os
import re
import secrets
import subprocess
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.github import graphql, issues, routes  # noqa: F401  (they fill the table)
from tests.support.github.repository import Repository, now, user
from tests.support.github.routing import ROUTES, Refusal, Request, found
from tests.support.github.schemas import shaped
from tests.support.repos import GIT_ENV

API = "/api/v3"


@functools.cache
def _key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@functools.cache
def _http_backend():
    """`git http-backend` would start one more process for each request."""
    return Path(subprocess.check_output(["git", "--exec-path"], text=True).strip(), "git-http-backend")


def private_key():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


@dataclass
class Fault:
    """Fail the next `times` requests that match. With `after`, they take effect first.

    `then` is called as each arrives, to make something happen at that very moment. It may be all, with no `status`.
    """

    verb: str
    path: str
    status: int | None = 502
    times: float = 1
    after: bool = False
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    then: Callable = lambda: None
    errors: tuple = ()


TOO_QUICKLY: dict = {
    "status": 422,
    "message": "Validation Failed",
    "errors": ({"resource": "PullRequestReviewComment", "code": "custom", "message": "was submitted too quickly"},),
}


@dataclass(frozen=True)
class Delivery:
    event: str
    payload: dict
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))


class GitHub:
    app_id, installation, slug, webhook_secret = 4242, 77, "kernelgate-test", "a-webhook-secret"

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.lock = threading.RLock()
        self.ids = itertools.count(1000)
        self.repositories = {}
        self.tokens = {}  # token -> when it expires
        self.contents = "read"  # the installation's access
        self.webhook_url = None
        self.held = None  # while this is a list, deliveries wait in it
        self.attempts = []  # every try at a delivery
        self.requests = []  # (verb, path, status)
        self.errors = []  # the stand-in's own
        self.faults = []
        self.choose_fault = self.listed_fault
        self.rewrite = lambda reply: reply  # applied once a reply has been validated
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, self))
        self.web_url = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.web_url + API

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.errors, self.errors[0]

    @property
    def private_key(self):
        return private_key()

    @property
    def bot(self):
        return user(f"{self.slug}[bot]")

    @property
    def app(self):
        return {"id": self.app_id, "slug": self.slug, "name": self.slug, "owner": user("acme")}

    def create_repository(self, files, name=None):
        name = name or f"acme/kernels-{next(self.ids)}"
        self.repositories[name] = Repository(self, name, files)
        return self.repositories[name]

    def issue_token(self):
        token = f"ghs_{secrets.token_hex(20)}"
        self.tokens[token] = time.time() + 3600
        return token

    def expire_tokens(self):
        self.tokens.update(dict.fromkeys(self.tokens, 0))

    def emit(self, event, model_name, payload):
        delivery = Delivery(event, shaped(model_name, payload | {"installation": {"id": self.installation}}))
        if self.held is not None:
            self.held.append(delivery)
        elif self.webhook_url:
            self.deliver(delivery)
        return delivery

    def release(self):
        held, self.held = self.held, None
        for delivery in held:
            self.deliver(delivery)

    def sign(self, body):
        return "sha256=" + hmac.new(self.webhook_secret.encode(), body, hashlib.sha256).hexdigest()

    def deliver(self, delivery):
        """Gives the status of the answer, or 0 where none came."""
        body = json.dumps(delivery.payload).encode()
        headers = {"X-GitHub-Event": delivery.event, "X-GitHub-Delivery": delivery.guid}
        try:
            status = self.post_webhook(body, headers | {"X-Hub-Signature-256": self.sign(body)})
        except (OSError, http.client.HTTPException):
            status = 0
        self.attempts.append({"id": next(self.ids), "delivery": delivery, "status_code": status, "delivered_at": now()})
        return status

    def post_webhook(self, body, headers):
        url = urlsplit(self.webhook_url)
        connection = http.client.HTTPConnection(url.netloc, timeout=30)
        try:
            connection.request("POST", url.path, body, {"Content-Type": "application/json", **headers})
            return connection.getresponse().status
        finally:
            connection.close()

    def listed_fault(self, verb, path):
        for fault in self.faults:
            if fault.times > 0 and re.fullmatch(fault.verb, verb) and re.search(fault.path, path):
                fault.times -= 1
                fault.then()
                return fault if fault.status else None
        return None

    def answer(self, request, authorization):
        for route in ROUTES:
            if route.verb == request.verb and (match := route.pattern.fullmatch(request.path)):
                self._authenticate(route.auth, authorization)
                arguments = {key: int(v) if key in ("id", "number") else v for key, v in match.groupdict().items()}
                if "repo" in arguments:
                    request.repo = found(self.repositories, arguments.pop("repo"))
                with self.lock:
                    return route.status, route.handler(request, **arguments)
        raise Refusal(404, "Not Found")

    def _authenticate(self, kind, authorization):
        credential = authorization.partition(" ")[2]
        if kind == "token" and self.tokens.get(credential, 0) < time.time():
            raise Refusal(401, "Bad credentials")
        if kind == "jwt":
            try:
                jwt.decode(credential, _key().public_key(), ["RS256"], issuer=str(self.app_id))
            except jwt.InvalidTokenError:
                raise Refusal(401, "A JSON web token could not be decoded") from None

    def serve_git(self, verb, path, query, headers, body):
        credentials = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if self.tokens.get(credentials.partition(":")[2], 0) < time.time():
            raise Refusal(401, "Authentication failed", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        cgi = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "REQUEST_METHOD": verb,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        done = subprocess.run([_http_backend()], input=body, capture_output=True, env=os.environ | GIT_ENV | cgi)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        reply_headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(reply_headers.pop("Status", "200").split()[0]), reply_headers, content


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, github, *args):
        self.github = github
        super().__init__(*args)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # tests kill the server at any moment
            super().handle()

    def _serve(self):
        url = urlsplit(self.path)
        path = unquote(url.path).removeprefix(API)
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        fault = self.github.choose_fault(self.command, path)
        try:
            if not fault or fault.after:
                status, headers, content = self._answer(url, path, body)
            if fault:
                raise Refusal(fault.status, fault.message, fault.headers, fault.errors)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers | {"Content-Type": "application/json"}
            content = json.dumps(
                {"message": refusal.message} | ({"errors": refusal.errors} if refusal.errors else {})
            ).encode()
        except Exception:
            self.github.errors.append(traceback.format_exc())
            status, headers, content = 500, {}, b""
        self.github.requests.append((self.command, path, status))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _answer(self, url, path, body):
        if not url.path.startswith("/api/"):
            return self.github.serve_git(self.command, path, url.query, self.headers, body)
        request = Request(self.github, self.command, path, dict(parse_qsl(url.query)), json.loads(body or "{}"))
        status, data = self.github.answer(request, self.headers.get("Authorization", ""))
        content = b"" if status == 204 else json.dumps(self.github.rewrite(data)).encode()
        return status, request.reply_headers | {"Content-Type": "application/json"}, content

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
