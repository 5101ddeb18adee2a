"""Bytecode for installed packages that have none, which a contained process can read and cannot write.

uv installs none, and PyTorch then takes three times as long to import, in every process of every job.
"""

import importlib.machinery
import os
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

VARIABLE = "KERNELGATE_BYTECODE"
_MOST_FILES = 20_000
_PATIENCE = 60

compiled: list[str] = []
"""In a contained process: the installed files that it has had to compile."""


def use() -> None:
    """`sys.pycache_prefix` would hide the bytecode that other packages have, and leave the tree with none."""
    importing: Any = sys.modules["importlib._bootstrap_external"]
    loader: Any = importlib.machinery.SourceFileLoader
    folder, beside, compile_source = os.environ[VARIABLE], importing.cache_from_source, loader.source_to_code

    def cache_from_source(path: str, *arguments: Any, **keywords: Any) -> str:
        own: str = beside(path, *arguments, **keywords)
        if "-packages/" not in own or os.path.exists(own):
            return own
        return f"{folder}{os.path.dirname(path)}/{os.path.basename(own)}"

    def source_to_code(self: Any, data: bytes, path: str, *arguments: Any, **keywords: Any) -> Any:
        compiled.extend([path] * ("-packages/" in str(path)))
        return compile_source(self, data, path, *arguments, **keywords)

    importing.cache_from_source, loader.source_to_code = cache_from_source, source_to_code


def fill(folder: Path, files: Iterable[object]) -> None:
    """The list is untrusted, but compiling runs nothing."""
    roots = [entry for entry in sys.path if entry.endswith("-packages")]
    paths = {Path(os.path.normpath(file)) for file in map(str, files) if file.isprintable() and file.endswith(".py")}
    own = sorted(str(path) for path in paths if any(map(path.is_relative_to, roots)))[:_MOST_FILES]
    count = min(len(os.sched_getaffinity(0)), len(own))
    command = [sys.executable, "-I", "-X", f"pycache_prefix={folder}", "-m", "compileall", "-qq"]
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for worker in [subprocess.Popen([*command, *own[index::count]], **quiet) for index in range(count)]:
        with suppress(subprocess.TimeoutExpired):
            worker.wait(_PATIENCE)
