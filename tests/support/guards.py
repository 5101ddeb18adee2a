"""Puts two versions of some files to the `guards` rule, in a real repository."""

from dataclasses import dataclass

import pytest

from rules.change import Change
from rules.diff import changed_files
from rules.git import Repository
from rules.guards.check import check
from rules.guards.settings import GuardSettings
from tests.support.repos import Repo


@dataclass
class Special:
    """A symbolic link, or a submodule."""

    mode: str
    target: str


def _entry(path, content):
    name = b'"%b"' % b"".join(b"\\%03o" % byte for byte in path.encode("utf-8", "surrogateescape"))
    if content is None:
        return b"D %b\n" % name
    mode, data = (content.mode, content.target) if isinstance(content, Special) else ("100644", content)
    data = data.encode() if isinstance(data, str) else data
    if mode == "160000":
        return b"M 160000 %b %b\n" % (data, name)
    return b"M %b inline %b\ndata %d\n%b\n" % (mode.encode(), name, len(data), data)


def edited(source, edits):
    """`edits` maps a text that occurs once to what takes its place."""
    for old, new in edits.items():
        assert source.count(old) == 1, f"{old!r} occurs {source.count(old)} times"
        source = source.replace(old, new)
    return source


class Bench:
    """One repository serves every case, and one process writes a case's commits, which keeps the tables quick."""

    def __init__(self, path):
        self.repo = Repository(Repo(path).path)

    def commits(self, *versions):
        """A new history. Each version holds what differs from the one before; None deletes a file."""
        stream = b"reset refs/heads/case\n"
        for mark, files in enumerate(versions, 1):
            stream += b"commit refs/heads/case\nmark :%d\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n" % mark
            stream += b"".join(_entry(*item) for item in files.items()) + b"\nget-mark :%d\n" % mark
        return self.repo.text("-c", "core.fsync=none", "fast-import", "--quiet", "--force", stdin=stream).split()

    def between(self, base, head, description="Update."):
        return Change(self.repo, base, base, head, description, changed_files(self.repo, base, head))

    def change(self, before, after, description="Update."):
        return self.between(*self.commits(before, after), description)

    def findings(self, before, after, description="Update.", **settings):
        return check(self.change(before, after, description), GuardSettings(**settings))

    def expect(self, path, source, edits, expected, beside=None, **settings):
        """`expected` has a `kind: text` for each loss, where the text is on the base's line that is reported."""
        found = self.findings({path: source, **(beside or {})}, {path: edited(source, edits)}, **settings)
        assert not [finding.message for finding in found if finding.kind == "not-analysed"]
        lines = source.split("\n")
        places = sorted((p.line, f.kind) for f in found if f.rule == "guards" for p in (f, *f.also))
        reported = [f"{kind}: {lines[line - 1].strip()}" for line, kind in places]
        assert len(reported) == len(expected), reported
        for one, (kind, _, text) in zip(reported, (e.partition(": ") for e in expected), strict=True):
            assert one.startswith(f"{kind}:") and text in one, reported


def table(cases):
    """Parametrises a test with `name: (edits, *expected)`."""
    rows = [pytest.param(edits, expected, id=name) for name, (edits, *expected) in cases.items()]
    return pytest.mark.parametrize(("edits", "expected"), rows)
