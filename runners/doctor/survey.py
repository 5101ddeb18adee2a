"""Prints, as JSON, what a job finds round it. `kernelgate doctor` runs it as a job's command."""

import json
import os
import platform
import pwd
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from glob import glob
from importlib import metadata

_PACKAGES = ("numpy", "torch", "triton")
_PROGRAMS = ("nvcc", "hipcc", "c++", "make", "cmake", "ninja")


def _tools() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    for program in filter(shutil.which, _PROGRAMS):
        said = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace")
        if said.returncode == 0 and (version := re.search(r"\d+\.\d+(\.\d+)?", said.stdout)):
            found[program] = version[0]
    return found


def _sees_home() -> bool:
    with suppress(KeyError):
        home = pwd.getpwuid(os.getuid()).pw_dir
        return any(os.path.exists(f"{home}/{name}") for name in (".ssh", ".profile", ".bashrc", ".config"))
    return False


def _has_network() -> bool:
    """A new network namespace can hold unused tunnel devices, so what counts is a route."""
    with suppress(OSError), open("/proc/net/route") as routes, open("/proc/net/if_inet6") as addresses:
        return len(routes.readlines()) > 1 or any(line.split()[-1] != "lo" for line in addresses)
    return any(name != "lo" for _, name in socket.if_nameindex())


def _is_filtered() -> bool:
    with suppress(OSError), open("/proc/self/status") as status:
        return ["Seccomp:", "2"] in map(str.split, status)
    return False


if __name__ == "__main__":
    gpus = len(glob("/dev/nvidia[0-9]*") or glob("/dev/dri/renderD*"))
    seen = {"home": _sees_home(), "network": _has_network(), "gpus": gpus}
    print(json.dumps({"tools": _tools(), "seccomp": _is_filtered(), **seen}))
