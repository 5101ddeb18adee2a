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


@cache
def agent() -> dict[str, Any]:
    """A sandbox cannot cache bytecode, so without ours each of a job's processes would compile the agent again."""
    paths = [path for package in ("agent", "formats") for path in sorted((_ROOT / "runners" / package).rglob("*.py"))]
    names = {str(path.relative_to(_ROOT)): path for path in paths}
    return {
        "files": {"runners/__init__.py": "", **{name: path.read_text("utf-8") for name, path in names.items()}},
        "bytecode": {MAGIC_NUMBER.hex(): {name: _compiled(path) for name, path in names.items()}},
    }


def _compiled(path: Path) -> str:
    code = SourceFileLoader(path.stem, str(path)).get_code(path.stem)
    return base64.b64encode(MAGIC_NUMBER + _NEVER_STALE + marshal.dumps(code)).decode()
