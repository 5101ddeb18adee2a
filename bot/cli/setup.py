from pathlib import Path
from typing import Annotated

import typer

from rules.errors import InputError


def setup(
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Where GitHub will reach `kernelgate serve`.")
    ] = None,
    org: Annotated[str | None, typer.Option(metavar="NAME", help="The organisation to own it. Default: you.")] = None,
    github_url: Annotated[
        str, typer.Option(metavar="URL", envvar="KERNELGATE_GITHUB_URL", help="For GitHub Enterprise, its address.")
    ] = "https://github.com",
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The server's settings.")] = None,
    host: Annotated[str, typer.Option(help="The address of the page that starts the registration.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="That page's port.")] = 8000,
    code: Annotated[
        str | None,
        typer.Option("--code", metavar="CODE", help="Finish with GitHub's code, if the page was not reached."),
    ] = None,
) -> None:
    """Register the GitHub App in your browser, and save its secrets in the data folder, where `serve` finds them.

    Example: kernelgate setup --url https://kernelgate.example.com --org acme
    """
    from bot.github import addresses
    from bot.install.registration import Registration
    from bot.install.setup_site import SetupSite
    from bot.settings import load

    settings = load(config)
    registration = Registration(addresses.api_of(addresses.checked(github_url, "--github-url")), settings.folder)
    if code:
        registration.prepare()
        install_url = registration.complete(code.strip())
    else:
        if not (url := url or settings.public_url):
            raise InputError("--url is missing; give the address at which GitHub will reach this server")
        public_url = addresses.checked(url, "--url").removesuffix("/webhook")
        form_url, name = registration.form_url(org), f"kernelgate {org or ''}".strip()[:34]
        registration.prepare()
        with SetupSite(host, port, registration, form_url, name, public_url) as site:
            shown = "127.0.0.1" if host == "0.0.0.0" else host
            print(f"Open this in a browser: http://{shown}:{site.server_port}/?state={site.state}", flush=True)
            install_url = site.wait()
    print(f"Saved the App's secrets in {settings.folder}. Start `kernelgate serve`, then install it: {install_url}")
