"""Reads the files of a change that hold source or compiler flags, within limits of size."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate

from rules import globs
from rules.change import Change
from rules.diff import ChangedFile, Version
from rules.errors import InputError
from rules.git import decode
from rules.matching.budget import SECONDS_FOR_A_CHANGE, Budget
from rules.source.files import MOST_BYTES
from rules.source.languages import is_build_file, language_of, looks_like_kernels, may_hold_kernels
from rules.source.program import Unreadable

MOST_BYTES_IN_ALL = 128 * 2**20
_LINK = "120000"


def _versions(file: ChangedFile) -> list[Version]:
    regular = (version for version in (file.old, file.new) if version and version.is_regular)
    return [version for version in regular if language_of(version.path) or is_build_file(version.path)]


def _has_stopped_being_source(file: ChangedFile) -> bool:
    if not (file.old and file.new and file.old.is_regular and language_of(file.old.path)):
        return False
    return not file.new.is_regular or (not language_of(file.new.path) and file.old.blob != file.new.blob)


class Sources:
    def __init__(self, change: Change, exclude: tuple[str, ...] = ()) -> None:
        self._exclude = exclude
        self.budget = Budget(SECONDS_FOR_A_CHANGE, "the whole change")
        self.unreadable: dict[str, str] = {}
        """For each file that could not be analysed, why."""
        self.files: list[ChangedFile] = []
        self._repo = change.repo
        files = [self._through_links(file, change) for file in change.files]
        wanted = [file for file in files if _versions(file)]
        self._give_up_on_kernels([file for file in files if not _versions(file)])
        sizes = change.repo.sizes(version.blob for file in wanted for version in _versions(file)) if wanted else {}
        total = 0
        for file in wanted:
            own = [sizes[version.blob] for version in _versions(file)]
            if _has_stopped_being_source(file):
                self.give_up(file, "it has become a link, a submodule or a file of another type")
            elif max(own) > MOST_BYTES:
                self.give_up(file, f"it is over {MOST_BYTES >> 20} MiB")
            elif (total := total + sum(own)) > MOST_BYTES_IN_ALL:
                self.give_up(file, f"the change's source files are over {MOST_BYTES_IN_ALL >> 20} MiB in all")
            else:
                self.files.append(file)
        blobs = change.repo.blobs(version.blob for file in self.files for version in _versions(file))
        self.contents = {version: blobs[version.blob] for file in self.files for version in _versions(file)}

    def _through_links(self, file: ChangedFile, change: Change) -> ChangedFile:
        """A source that is a link, on either side, stands for the file that it points at."""
        if not (file.old and file.new and language_of(file.old.path)) or _LINK not in (file.old.mode, file.new.mode):
            return file
        old, new = (self._target(*side) for side in ((file.old, change.base), (file.new, change.head)))
        if old and new:
            return ChangedFile(old, new)
        if file.old.mode == _LINK and (file.old.blob, file.old.mode) != (file.new.blob, file.new.mode):
            self.give_up(file, "it was a link that cannot be followed, or has become one")
        return file

    def _target(self, version: Version, commit: str) -> Version | None:
        if version.mode != _LINK:
            return version if version.is_regular else None
        target = decode(self._repo.blobs([version.blob])[version.blob])
        blob = self._repo.follow(commit, posixpath.normpath(posixpath.join(posixpath.dirname(version.path), target)))
        return Version(version.path, blob, "100644") if blob else None

    def _give_up_on_kernels(self, others: list[ChangedFile]) -> None:
        """Edited files in no known language must not pass in silence if they held kernels."""
        edited = {
            f: f.old.blob for f in others if f.old and f.new and f.old.is_regular and may_hold_kernels(f.paths[0])
        }
        sizes = self._repo.sizes(edited.values()) if edited else {}
        totals = zip(edited, accumulate(min(sizes[blob], MOST_BYTES) for blob in edited.values()), strict=True)
        small = [file for file, total in totals if total <= MOST_BYTES_IN_ALL and sizes[edited[file]] <= MOST_BYTES]
        contents = self._repo.blobs(edited[file] for file in small)
        for file in small:
            if looks_like_kernels(contents[edited[file]]):
                self.give_up(file, "it holds kernels, and is of a type that kernelgate cannot read")

    @cached_property
    def _by_path(self) -> dict[tuple[str, int], bytes]:
        versions = ((side, version) for file in self.files for side, version in enumerate((file.old, file.new)))
        return {(version.path, side): self.contents.get(version, b"") for side, version in versions if version}

    def text(self, path: str, side: int) -> bytes:
        """Side 0 is the base, and 1 the head."""
        return self._by_path[path, side]

    @cached_property
    def moved_lines(self) -> set[bytes]:
        """The lines that some source file has lost, which another may have gained."""
        lost: set[bytes] = set()
        for file in (file for file in self.files if language_of(file.paths[0])):
            before, after = (self.contents.get(version, b"") if version else b"" for version in (file.old, file.new))
            lost |= set(map(bytes.strip, before.splitlines())) - set(map(bytes.strip, after.splitlines()))
        return lost

    def is_excluded(self, path: str) -> bool:
        return globs.matches(path, self._exclude)

    @contextmanager
    def analysing(self, path: str) -> Iterator[None]:
        """Whatever goes wrong with one file is reported for it, and the others are still checked."""
        try:
            yield
        except InputError:
            raise
        except RecursionError:
            self._fail(path, "it is nested too deeply")
        except Unreadable as why:
            self._fail(path, str(why))
        except Exception as error:
            self._fail(path, f"the analysis failed with {type(error).__name__}, which is a fault in kernelgate")

    def _fail(self, path: str, reason: str) -> None:
        if file := self._files_by_path.get(path):
            self.give_up(file, reason)

    @cached_property
    def _files_by_path(self) -> dict[str, ChangedFile]:
        return {path: file for file in self.files for path in file.paths}

    def give_up(self, file: ChangedFile, reason: str) -> None:
        """A file that is deleted, or only renamed, has lost nothing, whatever is in it."""
        is_edited = file.new and not (file.old and file.old.blob == file.new.blob and file.new.is_regular)
        if is_edited and not all(map(self.is_excluded, file.paths)):
            self.unreadable[file.path] = reason
