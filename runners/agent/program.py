"""One side of an existing benchmark: runs its command once, and reads what it wrote."""

import errno
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from runners.agent import shell
from runners.agent.process import FLOODED, KILLED, Finished
from runners.agent.result import Failure
from runners.agent.settings import MIB
from runners.agent.workspace import Place
from runners.formats.figure import OutputError
from runners.formats.read import Reading, failure_line, read
from runners.formats.settings import STREAMS, OutputSettings
from runners.formats.text import plain

_MOST_FILES = 100
_NOT_ITS_OWN = 126  # from here on, a status is the shell's or a signal's
_MOST_BYTES = 64 * MIB
_NO_PLAIN_FILE = (errno.ELOOP, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.ENXIO)
_OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError|bad_alloc|ErrorMemoryAllocation|OutOfMemory", re.IGNORECASE)


class Program:
    def __init__(
        self,
        side: str,
        arm: Mapping[str, Any],
        command: str,
        output: OutputSettings,
        place: Place,
        checks_itself: bool = False,
    ) -> None:
        self.side = side
        self.log = ""
        self.slowest = 0.0
        self.passed_over: set[int] = set()
        """The statuses of the command's parts that failed without ending it."""
        self._command = f"{command.strip()} {shlex.join(arm['flags'])}".rstrip()
        self._env = arm["env"]
        self.output = output
        self._place = place
        self._failed_kind = "wrong-result" if checks_itself else "crash"

    def run(self, patience: float) -> Reading:
        """Raises Failure, unless the process ends well and gives figures."""
        return self.read(self.execute(patience))

    def execute(self, patience: float) -> Finished:
        with self._as_failures():
            # A file from the repository or from the last process must not be taken for this one's.
            for path in self._files():
                self._place.remove(path)
            finished, passed_over = shell.run(self._place, self._command, patience, self._env)
            self.passed_over |= passed_over
            self.log = plain(finished.log)
            self._check_ending(finished)
            self.slowest = max(self.slowest, finished.seconds)
            return finished

    @contextmanager
    def _as_failures(self) -> Iterator[None]:
        try:
            yield
        except OutputError as error:
            raise self._failure("bad-output", str(error)) from None
        except OSError as error:
            if error.errno not in _NO_PLAIN_FILE:
                raise
            raise self._failure("bad-output", f"`{self.output.output}` is not a plain file; check `output`") from None

    def _check_ending(self, finished: Finished) -> None:
        if finished.timed_out:
            raise self._failure("timeout", f"the command had not ended after {finished.seconds:.0f} s")
        if finished.flooded:
            raise self._failure("bad-output", f"the command {FLOODED}")
        if finished.status and _OUT_OF_MEMORY.search(self.log):
            raise self._failure("out-of-memory", "the command ran out of memory")
        if finished.status == KILLED:
            raise self._failure("crash", "the command was killed, perhaps for lack of memory")
        if finished.status:
            kind = self._failed_kind if finished.status < _NOT_ITS_OWN else "crash"
            raise self._failure(kind, f"the command ended with status {finished.status}")

    def read(self, finished: Finished) -> Reading:
        with self._as_failures():
            return self._read(finished)

    def _read(self, finished: Finished) -> Reading:
        stdout, stderr = (stream.decode(errors="replace") for stream in (finished.stdout, finished.stderr))
        files = self._contents()
        if line := failure_line(self.output, [stdout, stderr, *files.values()]):
            raise self._failure(
                self._failed_kind, f"the command says `{line[:200]}`; if that is no failure, set `failure`"
            )
        return read(self.output, stdout, stderr, files)

    def _files(self) -> list[str]:
        pattern = self.output.output
        found = self._place.glob(pattern) if pattern and pattern not in STREAMS else []
        if len(found) > _MOST_FILES:
            raise OutputError(f"`output` matches more than {_MOST_FILES} files; narrow it")
        return found

    def _contents(self) -> dict[str, str]:
        contents, room = {}, _MOST_BYTES
        for path in self._files():
            with self._place.open(path) as file:
                content = file.read(room + 1)
            if (room := room - len(content)) < 0:
                raise OutputError(f"it wrote more than {_MOST_BYTES // MIB} MiB of results; make it write fewer")
            contents[path] = content.decode(errors="replace")
        return contents

    def _failure(self, kind: str, message: str) -> Failure:
        return Failure(kind, self.side, message, self.log)
