from pathlib import Path
from typing import Annotated

import typer


def serve(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The server's settings. Without it, the defaults.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Run the GitHub App: take webhooks, review pull requests, and measure them on request.

    It reads KERNELGATE_APP_ID, KERNELGATE_PRIVATE_KEY_FILE, KERNELGATE_WEBHOOK_SECRET, KERNELGATE_GITHUB_URL
    and KERNELGATE_DATA_DIR, or what `kernelgate setup` saved.

    Example: kernelgate serve --config config.yml --host 0.0.0.0
    """
    from bot.settings import load, load_credentials

    settings = load(config)
    credentials = load_credentials(settings)

    from bot.server.process import run  # slow to import, so a mistake in the settings is told first

    run(settings, credentials, host, port)
