"""What `serve` reads before it starts."""

from dataclasses import replace

import pytest

from bot.settings import ServerSettings, load, load_credentials
from rules.errors import InputError
from tests.support.github.service import private_key
from tests.support.tools import ROOT, kernelgate


@pytest.fixture
def environment(tmp_path, monkeypatch):
    (tmp_path / "app.pem").write_text(private_key())
    values = {"APP_ID": 7, "PRIVATE_KEY_FILE": tmp_path / "app.pem", "WEBHOOK_SECRET": "hush", "DATA_DIR": tmp_path}
    for name, value in values.items():
        monkeypatch.setenv(f"KERNELGATE_{name}", str(value))
    return monkeypatch


def test_the_shipped_config_states_the_defaults():
    assert load(ROOT / "config.yml") == ServerSettings()


def test_the_environment_overrides_the_file(environment, tmp_path):
    (tmp_path / "config.yml").write_bytes(b"\xef\xbb\xbfdata_dir: elsewhere\r\nlog_level: debug\r\n")
    assert load(tmp_path / "config.yml") == replace(ServerSettings(), data_dir=str(tmp_path), log_level="debug")


@pytest.mark.parametrize(
    ("given", "api"),
    [
        ("", "https://api.github.com"),
        ("https://github.com/", "https://api.github.com"),
        ("https://git.example.com", "https://git.example.com/api/v3"),
        ("https://git.example.com/api/v3/", "https://git.example.com/api/v3"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://api.acme.ghe.com", "https://api.acme.ghe.com"),
        ("http://127.0.0.1:4000", "http://127.0.0.1:4000"),
    ],
)
def test_github_is_named_by_its_own_address_or_its_apis(environment, given, api):
    environment.setenv("KERNELGATE_GITHUB_URL", given)
    assert load_credentials(load(None)).api_url == api


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("APP_ID", "Iv1.abc", "not a number"),
        ("WEBHOOK_SECRET", " ", "KERNELGATE_WEBHOOK_SECRET is not set"),
        ("PRIVATE_KEY_FILE", "no-such.pem", "cannot read no-such.pem"),
        ("PRIVATE_KEY_FILE", __file__, "not an RSA private key"),
        ("GITHUB_URL", "git.example.com", "not a URL"),
        ("PUBLIC_URL", "gate.example.com", "should start with https://"),
    ],
)
def test_a_bad_variable_is_named(environment, name, value, cause):
    environment.setenv(f"KERNELGATE_{name}", value)
    with pytest.raises(InputError, match=cause):
        load_credentials(load(None))


def test_a_data_folder_that_cannot_be_made_is_told_in_one_line(environment, tmp_path):
    done = kernelgate("serve", "--port", "0", env={"KERNELGATE_DATA_DIR": str(tmp_path / "app.pem/data")})
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "KERNELGATE_DATA_DIR" in line
