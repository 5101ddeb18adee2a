"""Triton's compiled kernels as one file, which the supervisor can carry about without looking inside."""

import os
import sys
import threading
import zipfile
from pathlib import Path

REQUESTS = ("pack_kernels", "unpack_kernels")


def prepare() -> None:
    """Triton names its entries by a hash of all its own files, which would add a second to the first launch."""
    if own_hash := getattr(sys.modules.get("triton.runtime.cache"), "triton_key", None):
        threading.Thread(target=own_hash).start()


def pack_kernels(path: str) -> None:
    cache = Path(os.environ["TRITON_CACHE_DIR"])
    with zipfile.ZipFile(path, "w") as archive:
        # A kernel's listing is written last, and makes it count as present.
        for file in sorted(cache.glob("*/*"), key=lambda file: file.name.startswith("__grp__")):
            if file.is_file():
                archive.write(file, file.relative_to(cache))


def unpack_kernels(path: str) -> None:
    """Entries are named by a hash of their source, so one for code that differs is never used."""
    cache = Path(os.environ["TRITON_CACHE_DIR"])
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not (file := cache / name).exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                partial = file.with_name(f"partial-{os.getpid()}")
                partial.write_bytes(archive.read(name))
                partial.rename(file)
