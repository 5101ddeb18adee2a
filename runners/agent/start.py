"""The first code to run on a runner. It arrives as text, in the opening message, and unpacks the rest of the agent."""

import binascii
import gc
import importlib.util
import os
import sys
import tempfile
from typing import Any

# Whatever follows the opening on stdin before the agent asks for the parcel is only heartbeats, so it may be buffered.
COMMAND = (
    "import json,sys;opening=json.loads(sys.stdin.buffer.readline());"
    "exec(opening['files']['runners/agent/start.py']);start(opening)"
)


def start(opening: dict[str, Any]) -> None:
    if sys.hexversion < 0x030A0000:
        sys.exit("kernelgate needs Python 3.10 or later on a runner; set its `python`")
    with tempfile.TemporaryDirectory(prefix="kernelgate-agent-") as root:
        for name, text in opening["files"].items():
            _write(f"{root}/{name}", text.encode())
        # Another version of Python finds none of its own, and compiles the source.
        for name, code in opening["bytecode"].get(importlib.util.MAGIC_NUMBER.hex(), {}).items():
            _write(importlib.util.cache_from_source(f"{root}/{name}"), binascii.a2b_base64(code))
        sys.path[:] = [root, *filter(None, sys.path)]
        gc.disable()  # what is imported stays, so no search for cycles need look at it, now or at the exit
        entry = importlib.import_module(opening["entry"])
        gc.freeze()
        gc.enable()
        entry.main(opening)


def _write(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content)
