"""The three ways to start untrusted code: in bubblewrap, in the site's own wrapper, or bare."""

import os
import platform
import resource
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from runners.agent import devices, seccomp, visibility
from runners.agent.devices import Device
from runners.agent.errors import Fault
from runners.agent.process import Launch, Process
from runners.agent.settings import MIB, AgentSettings, Limits

_SLOWEST_START = 300  # seconds; a wrapper may have an image to pull
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_THREADS_PER_PROCESS = 16  # the kernel's limit counts threads; the supervisor counts processes


@dataclass(frozen=True)
class Mount:
    """A folder of the job's that a process is given."""

    name: str
    folder: Path
    writable: bool = True


class Sandbox(Protocol):
    name: str
    python: str
    seccomp: str
    """`on`, or else why not."""

    def path(self, mount: Mount) -> Path:
        """Where processes find the folder."""

    def launch(self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount]) -> Launch:
        """The process starts in the first of the mounts."""


class Bubblewrap:
    name = "bubblewrap"
    python = sys.executable

    def __init__(self, settings: AgentSettings, device: Device, hidden: Sequence[Path]) -> None:
        if not (program := shutil.which("bwrap")):
            raise Fault("bubblewrap is not installed; install it")
        self._env = visibility.environment(settings)
        self._limited = _limited(settings.limits)
        self._argv = [program, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        self._argv += ["--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"]
        # Root could write to a driver's switches there even without capabilities.
        self._argv += ["--ro-bind-try", "/proc/driver", "/proc/driver"]
        for node in devices.nodes(device):
            self._argv += ["--dev-bind-try", node, node]
        sized = b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout
        size = ["--size", str(settings.limits.disk_mb * MIB)] if sized else []
        self._argv += [*size, "--tmpfs", "/dev/shm", *size, "--tmpfs", "/tmp"]
        self._argv += _host_mounts(visibility.readable(settings, self._env), hidden)
        self._filter = seccomp.program()
        self.seccomp = "on" if self._filter else f"off: there is no filter for {platform.machine()}"
        if (cause := self._failure()) and self._filter:
            self._filter, self.seccomp = b"", f"off: {cause}"
            cause = self._failure()
        if cause:
            raise Fault(f"bubblewrap does not work here ({cause}); {_remedy(program)}")

    def path(self, mount: Mount) -> Path:
        # The same for both sides and for every job, so that paths affect no timing and cached builds stay valid.
        return Path("/kernelgate", mount.name)

    def launch(self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount]) -> Launch:
        command = [*self._argv]
        for mount in mounts:
            command += ["--bind" if mount.writable else "--ro-bind", str(mount.folder), str(self.path(mount))]
        command += ["--remount-ro", "/dev", "--remount-ro", "/"]
        command += ["--chdir", str(self.path(mounts[0])) if mounts else "/"]
        # bubblewrap itself gets no variables: one such as LD_PRELOAD would act outside the sandbox.
        for name, value in {**self._env, **env}.items():
            command += ["--setenv", name, value]
        descriptors = [_pipe_holding(self._filter)] if self._filter else []
        command += [word for descriptor in descriptors for word in ("--seccomp", str(descriptor))]
        return Launch([*command, "--", *self._limited, *argv], {}, Path("/"), descriptors=descriptors)

    def _failure(self) -> str | None:
        done = Process(self.launch([self.python, "-S", "-c", ""], {}, []), MIB).finish(_SLOWEST_START)
        return None if done.ok else done.log.strip()[-300:] or f"status {done.status}"


class Wrapper:
    name = "wrapper"
    seccomp = "left to the wrapper"

    def __init__(self, settings: AgentSettings, device: Device, folder: Path) -> None:
        if not shutil.which(settings.wrapper[0]):
            raise Fault(f"{settings.wrapper[0]} is not a program on the runner; check `wrapper`")
        self.python = settings.wrapper_python
        self._settings = settings
        self._gpu = device.id if device.is_gpu else "none"
        self._try(folder)

    def path(self, mount: Mount) -> Path:
        return mount.folder

    def launch(self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount]) -> Launch:
        cwd = mounts[0].folder
        values = {
            "{writable}": [str(mount.folder) for mount in mounts if mount.writable],
            "{readable}": [str(mount.folder) for mount in mounts if not mount.writable],
            "{gpu}": [self._gpu],
            "{name}": [f"kernelgate-{os.urandom(8).hex()}"],
        }
        # The container keeps its image's own PATH, so only what is the job's is set inside it.
        assignments = [f"{name}={value}" for name, value in {**self._settings.env, **env}.items()]
        inside = ["sh", "-c", 'cd "$0" && exec env "$@"', str(cwd), *assignments, *argv]
        outside = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(Path.home())}
        wrapper, stop = _fill(self._settings.wrapper, values), _fill(self._settings.wrapper_stop, values)
        return Launch([*wrapper, *inside], outside, Path("/"), stop)

    def _try(self, folder: Path) -> None:
        """Or an engine that is down, or lacks its image, would look like code that fails."""
        with TemporaryDirectory(dir=folder) as own, TemporaryDirectory(dir=folder) as given:
            Path(given, "sign").touch()
            mounts = [Mount("own", Path(own)), Mount("given", Path(given), writable=False)]
            done = Process(self.launch(["cp", f"{given}/sign", "."], {}, mounts), MIB).finish(_SLOWEST_START)
            if not Path(own, "sign").exists():
                cause = "it did not start in time" if done.timed_out else done.log.strip()[-300:] or "nothing ran"
                remedy = "check `wrapper`, which must mount each `{writable}` and `{readable}` at its own path"
                raise Fault(f"{self._settings.wrapper[0]} does not work here ({cause}); {remedy}")


class Uncontained:
    name = "none"
    seccomp = "off"
    python = sys.executable

    def __init__(self, settings: AgentSettings) -> None:
        self._env = visibility.environment(settings)

    def path(self, mount: Mount) -> Path:
        return mount.folder

    def launch(self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount]) -> Launch:
        # Through `env`, a missing program is an exit status, as it is in a sandbox.
        return Launch(["/usr/bin/env", *argv], {**self._env, **env}, mounts[0].folder)


def _pipe_holding(content: bytes) -> int:
    readable, writable = os.pipe()
    with open(writable, "wb") as pipe:
        pipe.write(content)
    return readable


def _remedy(program: str) -> str:
    with suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            profile = f"abi <abi/4.0>, profile bwrap {os.path.realpath(program)} flags=(unconfined) {{ userns, }}"
            return (
                f"AppArmor denies it user namespaces, so as root put `{profile}` in /etc/apparmor.d/bwrap"
                " and run `systemctl reload apparmor`"
            )
    return "allow unprivileged user namespaces"


def _limited(limits: Limits) -> list[str]:
    """No limit is put on address space, of which CUDA reserves terabytes."""
    if not (prlimit := shutil.which("prlimit", path="/usr/bin:/bin")):
        return ["/usr/bin/env"]
    wanted = {
        resource.RLIMIT_NPROC: limits.processes * _THREADS_PER_PROCESS,
        resource.RLIMIT_FSIZE: limits.disk_mb * MIB,
    }
    threads, size = (
        value if (hard := resource.getrlimit(kind)[1]) == resource.RLIM_INFINITY else min(value, hard)
        for kind, value in wanted.items()
    )
    return [prlimit, f"--nproc={threads}", f"--fsize={size}", "--core=0", "--"]


def _host_mounts(readable: Sequence[Path], hidden: Sequence[Path]) -> list[str]:
    command = [word for path in readable for word in ("--ro-bind", str(path), str(path))]
    for link, target in visibility.python_links():
        if not visibility.within(link, readable):
            command += ["--symlink", str(target), str(link)]
    # A secret may lie inside a folder that has to be shown, and that folder may be shown under two names.
    secrets = {path.resolve() for path in hidden if path.exists()}
    for secret in sorted(path for path in secrets if not visibility.within(path.parent, secrets)):
        for shown in readable:
            if secret.is_relative_to(shown.resolve()):
                place = str(shown / secret.relative_to(shown.resolve()))
                cover = ["--tmpfs", place, "--remount-ro"] if secret.is_dir() else ["--ro-bind", os.devnull]
                command += [*cover, place]
    return command


def _fill(template: Sequence[str], values: Mapping[str, Sequence[str]]) -> list[str]:
    """A word with a placeholder is repeated for each of its values."""
    words = list(template)
    for key, choices in values.items():
        words = [word.replace(key, choice) for word in words for choice in (choices if key in word else [""])]
    return words
