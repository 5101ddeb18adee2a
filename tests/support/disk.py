"""A small disk of its own for a folder, and ways to harm what is on it."""

import errno
import subprocess
from contextlib import contextmanager

from tests.support.tools import unavailable


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir(parents=True, exist_ok=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if subprocess.run(command, capture_output=True).returncode:
        unavailable("needs the right to mount a tmpfs")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    """Only for a `small_disk`. Gives the file whose removal frees it."""
    assert folder.is_mount()
    with (filler := folder / "filler").open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
    return filler


def _overwrite(path, content):
    path.chmod(0o600)
    path.write_bytes(content)


def _objects(mirror):
    return [*mirror.glob("objects/??/[0-9a-f]*"), *mirror.glob("objects/pack/*.pack")]


DAMAGE = {
    "empty object": lambda mirror: [_overwrite(path, b"") for path in _objects(mirror)[:1]],
    "garbled objects": lambda mirror: [_overwrite(path, b"garbage" * 9) for path in _objects(mirror)],
    "lost objects": lambda mirror: [path.unlink() for path in _objects(mirror)],
    "empty ref": lambda mirror: _overwrite(mirror / "refs/branches/main", b""),
    "empty HEAD": lambda mirror: _overwrite(mirror / "HEAD", b""),
    "garbled config": lambda mirror: _overwrite(mirror / "config", b"[co\0\0"),
    "stale config.lock": lambda mirror: (mirror / "config.lock").touch(),
    "stale ref lock": lambda mirror: (mirror / "refs/branches/main.lock").touch(),
}
