import os
import pty
import subprocess
import tomllib
from functools import partial

import pytest
from typer.main import get_command

from bot.cli.main import COMMANDS, application
from tests.support import tools
from tests.support.tools import ROOT, command_line

kernelgate = partial(tools.kernelgate, afresh=True)


def test_help_lists_every_command():
    done = kernelgate("--help")
    assert done.returncode == 0
    assert [name for name in COMMANDS if f" {name} " not in done.stdout] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    help_text = get_command(application([name])).commands[name].help
    assert f"kernelgate {name}" in help_text.partition("Example")[2]


def test_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert kernelgate("--version").stdout == f"kernelgate {project['version']}\n"


def test_the_shell_completes_options():
    asked = {"_KERNELGATE_COMPLETE": "complete_bash", "COMP_WORDS": "kernelgate review --pre", "COMP_CWORD": "2"}
    assert kernelgate(env=asked).stdout.split() == ["--previous"]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colours_unless_no_color_is_set(no_color, coloured):
    terminal, output = pty.openpty()
    env = os.environ | {"NO_COLOR": no_color}
    subprocess.run(command_line("claims", "-"), cwd=ROOT, env=env, input=b"2x faster.", stdout=output, check=True)
    shown = os.read(terminal, 4096)
    os.close(terminal)
    os.close(output)
    assert (b"SPEED" in shown, b"\x1b[" in shown) == (True, coloured)


def test_a_mistyped_command_suggests_the_right_one():
    done = kernelgate("reveiw")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "'review'" in done.stderr


def test_a_review_loads_no_heavy_library(repo):
    repo.commit({"a.py": "A = 1\n"})
    repo.commit({"a.py": "A = 2\n"})
    refs = ("--repo", repo.path, "--base", "HEAD~", "--head", "HEAD")
    done = kernelgate("review", *refs, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bot.gate.verdict" in loaded
    assert not loaded & {
        "numpy",
        "scipy",
        "github",
        "sqlalchemy",
        "fastapi",
        "rich",
        "jinja2",
    }
