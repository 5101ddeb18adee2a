import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer


def worker(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The server's settings. Without it, the defaults.")
    ] = None,
) -> None:
    """Take reviews and measurements from the server's queues. It listens on no port.

    It needs the server's database, runners and App credentials, but not the webhook secret.

    Example: KERNELGATE_DATABASE_URL=postgresql://db.example.com/kernelgate kernelgate worker --config config.yml
    """
    from bot import logs
    from bot.settings import load, load_credentials

    settings = load(config)
    credentials = load_credentials(settings, webhooks=False)

    from bot.workflows.runtime import running  # slow to import, so a mistake in the settings is told first
    from bot.workflows.upkeep import trim_mirrors

    logs.configure(settings.log_level)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    with running(settings, credentials, "worker") as services:
        logging.getLogger(__name__).info("waiting for work")
        # Its mirrors are its own, so no server trims them.
        while not services.stopping.wait(settings.upkeep_seconds):
            trim_mirrors(services)
