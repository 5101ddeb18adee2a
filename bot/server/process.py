"""The life of a server process."""

import gc
import logging
import signal
import socket
import sys
import threading

import uvicorn

from bot import logs
from bot.server.http import create_app
from bot.settings import Credentials, ServerSettings
from bot.workflows.audit_schedule import keep_schedule
from bot.workflows.runtime import running
from bot.workflows.upkeep import keep_up
from rules.errors import InputError

log = logging.getLogger(__name__)


def run(settings: ServerSettings, credentials: Credentials, host: str, port: int) -> None:
    logs.configure(settings.log_level)
    # uvicorn sends itself the signal again once it has stopped; the queues must then still be shut down.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    with _listen(host, port) as listener:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        with running(settings, credentials, "serve", address) as services:
            app = create_app(services, credentials.webhook_secret)
            # No access log: an evidence page's address is a secret.
            config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
            threading.Thread(target=keep_up, args=(services,), name="upkeep", daemon=True).start()
            threading.Thread(target=keep_schedule, args=(services,), name="audits", daemon=True).start()
            # A webhook waits for the interpreter several times, and for any collection of the start-up's objects.
            sys.setswitchinterval(0.0002)
            gc.freeze()
            log.info("listening on %s", address)
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}; change --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
