"""Built trees, recordings and compiled kernels, kept for reuse. No job ever sees this folder: it gets a copy."""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from runners.agent import files, visibility

_KEEP = 24
_MAX_AGE = 7 * 24 * 3600


class Builds:
    def __init__(self, folder: Path, circumstances: object) -> None:
        """`circumstances` is whatever on this runner may affect a build, as JSON."""
        self._folder = folder
        self._circumstances = circumstances
        self.bytecode = folder.with_name("bytecode")

    def entry(self, *inputs: object) -> Path:
        text = json.dumps([self._circumstances, inputs], sort_keys=True)
        return self._folder / hashlib.sha256(text.encode()).hexdigest()

    def fetch(self, entry: Path, target: Path) -> bool:
        if not entry.is_dir() or time.time() - entry.stat().st_mtime > _MAX_AGE:
            return False
        # An entry that is dropped meanwhile may have been copied in part.
        if files.copy(entry, target) and entry.is_dir():
            return True
        files.delete(target)
        return False

    def keep(self, entry: Path, source: Path) -> None:
        """A build that cannot be kept is only built again."""
        partial = self._folder / f"partial-{os.urandom(8).hex()}"
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            self._drop(entry)
            if files.copy(source, partial):
                os.utime(partial)
                partial.rename(entry)
            for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-_KEEP]:
                self._drop(old)
        files.delete(partial)

    def _drop(self, entry: Path) -> None:
        with suppress(FileNotFoundError):
            files.delete(entry.rename(self._folder / f"dropped-{os.urandom(8).hex()}"))


def toolchain(env: Mapping[str, str]) -> list[tuple[str, float]]:
    """Changes when a compiler is upgraded or a Python package is installed."""
    paths = [shutil.which(name, path=env["PATH"]) for name in visibility.COMPILERS]
    paths += [sys.executable, *(entry for entry in sys.path if entry.endswith("-packages"))]
    return [(os.path.realpath(path), os.path.getmtime(path)) for path in paths if path and os.path.exists(path)]
