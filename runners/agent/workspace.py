"""What a task gets on the runner: both trees, and places in which to run contained processes."""

import errno
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from glob import glob
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from runners.agent import bytecode, devices, files, incremental, stand_in
from runners.agent.builds import Builds
from runners.agent.devices import Device
from runners.agent.parcel import Parcel
from runners.agent.process import Finished, Process
from runners.agent.sandbox import Mount, Sandbox
from runners.agent.settings import MIB, Limits

Command = str | Sequence[str]
"""Words, or one string for the shell."""

AGENT = Mount("agent", Path(__file__).parents[2], writable=False)
_CACHES = ("TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH")


@dataclass(frozen=True)
class Bench:
    """What the tasks of one job share."""

    device: Device
    sandbox: Sandbox
    limits: Limits
    parcel: Path
    trees: Mapping[str, str]
    """A fingerprint of the content of `base` and of `head`."""
    builds: Builds
    folder: Path
    """Emptied after each task."""
    progress: Callable[[str], None]


class Workspace:
    """Threads may share it."""

    def __init__(self, bench: Bench, harness: Mapping[str, str], timeout: float) -> None:
        self.bench = bench
        self.device = bench.device
        self.progress = bench.progress
        self.python = bench.sandbox.python
        self.agent_root = bench.sandbox.path(AGENT)
        self.harness = harness
        self._deadline = time.monotonic() + timeout
        # One for each tree's lock: in Python 3.12, threads that share a ZipFile read each other's bytes.
        self._parcels = {tree: Parcel(bench.parcel, bench.limits.disk_mb * MIB) for tree in bench.trees}
        self._locks = {tree: threading.Lock() for tree in bench.trees}
        self._built: dict[tuple[str, str], Finished] = {}
        self._places: dict[tuple[str, str], Place] = {}
        self._processes: list[Process] = []
        self._starter = ThreadPoolExecutor(max_workers=1)

    def remaining(self) -> float:
        """The seconds that the task has left."""
        return max(0.0, self._deadline - time.monotonic())

    def build(self, tree: str, command: str) -> Finished:
        """Build a tree, once, before any place is made on it. Each place starts with the build's HOME."""
        with self._locks[tree]:
            if (tree, command) not in self._built:
                self._built[tree, command] = self._build(tree, command)
            return self._built[tree, command]

    def place(self, name: str, tree: str, home_of: str | None = None) -> "Place":
        """With `home_of`, it shares the HOME, and so the compiled kernels, of that place on the same tree."""
        if home_of and home_of != name:
            self.place(home_of, tree)
        with self._locks[tree]:
            if (name, tree) not in self._places:
                source, folder = self.bench.folder / tree, self.bench.folder / f"{tree}-{name}"
                if not source.exists():
                    self._parcels[tree].unpack(tree, self.harness, source / "tree")
                folder.mkdir()
                home = self.bench.folder / f"{tree}-{home_of or name}" / "home"
                if (source / "home").exists() and not home.exists():
                    files.copy(source / "home", home)
                self._places[name, tree] = Place(self, source / "tree", home, folder)
            return self._places[name, tree]

    def recall(self, target: Path, tree: str, *key: object) -> bool:
        """Copies to `target` what an earlier job kept of the same tree, on the same side and with the same tests."""
        return self.bench.builds.fetch(self._entry(tree, *key), target)

    def remember(self, source: Path, tree: str, *key: object) -> None:
        """Of the base, only what no code of the head had a hand in."""
        self.bench.builds.keep(self._entry(tree, *key), source)

    def _entry(self, tree: str, *key: object) -> Path:
        """With the side in the key, what was made as a head is never handed out as a base."""
        return self.bench.builds.entry(tree, self.bench.trees[tree], self.harness, *key)

    def start(self, argv: Sequence[str], env: Mapping[str, str], mounts: Sequence[Mount]) -> Process:
        launch = self.bench.sandbox.launch(argv, env, mounts)
        process = self._starter.submit(Process, launch, self.bench.limits.output_mb * MIB).result()
        self._processes.append(process)
        return process

    def close(self) -> None:
        with ThreadPoolExecutor(max_workers=32) as pool:  # each waits until the GPU's driver has let go
            list(pool.map(Process.kill, self._processes))

    def _build(self, tree: str, command: str) -> Finished:
        source = self.bench.folder / tree
        if source.exists():
            raise RuntimeError(f"the {tree} tree is already in use, so it cannot be built")
        entry = self._entry(tree, command)
        if self.bench.builds.fetch(entry, source):
            self.progress(f"reusing the {tree} build")
            return Finished(status=0)
        self.progress(f"building the {tree}")
        if not (tree == "head" and self._copy_base_build(command, source)):
            self._parcels[tree].unpack(tree, self.harness, source / "tree")
        place = Place(self, source / "tree", source / "home", self.bench.folder / f"building-{tree}")
        finished = place.spawn(command).finish(
            self.remaining(), lambda far: self.progress(f"building the {tree}: {far}")
        )
        if finished.ok:
            self._parcels[tree].restore(self.harness, source / "tree")
            self.bench.builds.keep(entry, source)
        return finished

    def _copy_base_build(self, command: str, target: Path) -> bool:
        """Only bubblewrap shows both trees at one path, which CMake's cache holds."""
        edits = self._parcels["head"].edits(self.harness)
        if self.bench.sandbox.name != "bubblewrap" or not incremental.is_sound(command, edits):
            return False
        if not (self.build("base", command).ok and self.recall(target, "base", command)):
            return False
        incremental.turn_into_head(self._parcels["head"], edits, target / "tree")
        return True


class Place:
    """One side's folders. Its processes see one tree and these folders, and nothing of any other place.

    `tree`, `outbox` and `inbox` are paths as the processes see them. They can write to the first two.
    """

    def __init__(self, workspace: Workspace, tree: Path, home: Path, folder: Path) -> None:
        self._workspace = workspace
        self._inbox = folder / "inbox"
        own = [
            Mount("tree", tree),
            Mount("home", home),
            Mount("tmp", folder / "tmp"),
            Mount("outbox", folder / "outbox"),
        ]
        own.append(Mount("inbox", self._inbox, writable=False))
        own.append(Mount("bytecode", workspace.bench.builds.bytecode, writable=False))
        for mount in own:
            mount.folder.mkdir(parents=True, exist_ok=True)
        self._mounts = [*own, AGENT]
        seen = {mount.name: workspace.bench.sandbox.path(mount) for mount in own}
        self.tree, self.outbox, self.inbox = seen["tree"], seen["outbox"], seen["inbox"]
        self._folders = {seen[mount.name]: mount.folder for mount in own if mount.name != "bytecode"}
        self._env = {
            "HOME": str(seen["home"]),
            "TMPDIR": str(seen["tmp"]),
            bytecode.VARIABLE: str(seen["bytecode"]),
            "USER": "kernelgate",
            "LANG": "C.UTF-8",
            **{name: str(seen["home"] / ".cache" / name.lower()) for name in _CACHES},
            **devices.selection(workspace.device),
        }
        (self._inbox / "python").mkdir(exist_ok=True)
        for name in stand_in.NAMES:
            shutil.copyfile(stand_in.__file__, self._inbox / "python" / f"{name}.py")
        self._hide_us = f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{shlex.quote(f"{self.inbox}/python")}; '

    def spawn(self, command: Command, env: Mapping[str, str] | None = None) -> Process:
        argv = ["/bin/sh", "-c", self._hide_us + command] if isinstance(command, str) else list(map(str, command))
        return self._workspace.start(argv, {**(env or {}), **self._env}, self._mounts)

    def run(self, command: Command, timeout: float | None = None, env: Mapping[str, str] | None = None) -> Finished:
        remaining = self._workspace.remaining()
        return self.spawn(command, env).finish(remaining if timeout is None else min(timeout, remaining))

    def open(self, path: str | Path) -> BinaryIO:
        """A plain file that a process wrote; a relative path counts from the tree. A link raises OSError."""
        return files.open_plain(*self._locate(path))

    def glob(self, pattern: str) -> list[str]:
        """Paths in the tree. They may lead through links, which `open` and `remove` refuse."""
        return sorted(glob(pattern, root_dir=self._folders[self.tree]))

    def remove(self, path: str | Path) -> None:
        files.unlink(*self._locate(path))

    def give(self, name: str, content: bytes | BinaryIO) -> Path:
        """Put a file in the inbox, and say where processes find it."""
        target = self._inbox / name
        target.unlink(missing_ok=True)  # a process may still have the old one mapped
        with target.open("wb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                shutil.copyfileobj(content, file, MIB)
        return self.inbox / name

    def _locate(self, path: str | Path) -> tuple[Path, PurePosixPath]:
        wanted = PurePosixPath(self.tree, path)
        for seen, folder in self._folders.items():
            if wanted.is_relative_to(seen):
                return folder, wanted.relative_to(seen)
        raise PermissionError(errno.EACCES, "outside the job's folders", str(path))
