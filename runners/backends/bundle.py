"""The agent's code, as the opening message carries it. runners/agent/start.py unpacks it."""

import base64
import marshal
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[2]
_NEVER_STALE = (1).to_bytes(4, "little") + bytes(8)  # PEP 552's header for bytecode that is used unchecked


def agent(job: dict[str, Any] | None) -> dict[str, Any]:
    """The half that times calls travels only with a job that may need it."""
    kinds = {task["description"]["kind"] for task in job["tasks"]} if job else set()
    return _without(("runners/agent/case/", "runners/agent/record/") if kinds <= {"command", "trial"} else ())


@cache
def _without(folders: tuple[str, ...]) -> dict[str, Any]:
    """A sandbox cannot cache bytecode, so without ours each of a job's processes would compile the agent again."""
    paths = [path for package in ("agent", "formats") for path in sorted((_ROOT / "runners" / package).rglob("*.py"))]
    names = {name: path for path in paths if not (name := str(path.relative_to(_ROOT))).startswith(folders)}
    return {
        "files": {"runners/__init__.py": "", **{name: path.read_text("utf-8") for name, path in names.items()}},
        "bytecode": {MAGIC_NUMBER.hex(): {name: _compiled(path) for name, path in names.items()}},
    }


def _compiled(path: Path) -> str:
    code = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
    return base64.b64encode(MAGIC_NUMBER + _NEVER_STALE + marshal.dumps(code)).decode()
