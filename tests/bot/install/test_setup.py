import html
import json
import re
import stat
import subprocess
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from bot.cli.setup import setup
from bot.github import addresses
from bot.github.app import App
from bot.install import server_checks
from bot.settings import load, load_credentials
from rules.errors import InputError
from tests.support.github import manifests
from tests.support.github.service import Fault
from tests.support.tools import ROOT, command_line

MANIFEST = {"name": "x", "url": "", "hook_attributes": {}, "redirect_url": "", "default_permissions": {}}


def page(url):
    with urlopen(url, timeout=60) as response:
        return response.read().decode()


def test_the_manifest_flow_leaves_secrets_that_the_server_can_use(github, tmp_path):
    command = command_line("setup", "--url", "https://gate.example.invalid/", "--org", "acme", "--port", "0")
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            start = re.search(r"http://127\.0\.0\.1\S+", process.stdout.readline())[0]
            action, written, _, other = map(html.unescape, re.findall(r'(?:action|value)="(.*?)"', page(start)))
            form_url, _, state = action.partition("?")
            manifest = json.loads(written)
            assert form_url == f"{github.web_url}/organizations/acme/settings/apps/new"
            assert manifest["hook_attributes"]["url"] == "https://gate.example.invalid/webhook"
            assert (manifest["public"], manifest["default_permissions"]["contents"]) == (False, "read")
            assert json.loads(other)["default_permissions"] == manifest["default_permissions"] | {"contents": "write"}

            back = f"{manifest['redirect_url']}?code={manifests.accept(manifest)}"
            with pytest.raises(HTTPError, match="403"):
                page(f"{back}&state=guessed")
            assert f"/apps/{github.slug}/installations/new" in page(f"{back}&{state}")
            printed = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    assert github.webhook_secret not in printed
    folder = tmp_path / "data"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert modes == {"data": 0o700, "app.env": 0o600, "app.pem": 0o600}
    saved = load_credentials(load(None))
    assert saved.webhook_secret == github.webhook_secret
    assert App(saved.api_url, saved.app_id, saved.private_key).identity().login == f"{github.slug}[bot]"
    reviews, app = server_checks.examine(load(None))
    assert "4096 MB" in reviews.detail and "acme grants `contents: read`: its approvals do not count" in app.detail


def test_a_failed_exchange_can_be_finished_and_secrets_are_never_replaced(github, tmp_path):
    code = manifests.accept(MANIFEST)
    github.faults.append(Fault("POST", "conversions"))
    with pytest.raises(InputError, match=f"--code {code}"):
        setup(github_url=github.web_url, code=code)
    setup(github_url=github.web_url, code=code)
    assert f"KERNELGATE_GITHUB_URL={github.url}\n" in (tmp_path / "data/app.env").read_text()
    with pytest.raises(InputError, match="already holds"):
        setup(github_url=github.url, code=manifests.accept(MANIFEST))
    assert len(github.requests) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--url is missing"),
        ({"url": "gate.example.invalid"}, "https://HOST"),
        ({"url": "https://gate.example.invalid", "org": "a/b"}, "not an organisation"),
        ({"code": "../user"}, "not a code"),
        ({"code": "expired"}, "works once"),
    ],
)
def test_mistakes_are_named(github, options, message):
    with pytest.raises(InputError, match=message):
        setup(github_url=github.url, **options)


@pytest.mark.parametrize(
    ("site", "api"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://api.example.invalid:8443", "https://api.example.invalid:8443/api/v3"),
    ],
)
def test_either_address_gives_the_other(site, api):
    assert {addresses.site_of(site), addresses.site_of(api)} == {site}
    assert {addresses.api_of(site), addresses.api_of(api)} == {api}
