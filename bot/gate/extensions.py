"""How a Python repository builds its C++ and CUDA extensions, where the policy does not say."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from rules.change import Change
from rules.changed.functions import ChangedFunction
from rules.git import Repository, decode

IN_PLACE = "python setup.py build_ext --inplace"
SIGN_IN_SETUP = "ext_modules"
_UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_FEW_UNITS = 12
_MOST_BUILDS = 4
_MOST_READ = 50


def found_build(change: Change, functions: Sequence[ChangedFunction]) -> str | None:
    """From the base's files. A large extension may take hours, so it is built only for a change to compiled code."""
    repo, changed = change.repo, [each.path for each in functions if not each.is_python]
    files = repo.files(change.base)
    if not changed and not 0 < sum(path.endswith(_UNITS) for path in files) <= _FEW_UNITS:
        return None
    touched = changed or [each.path for each in functions]
    setups = (path for path in files if posixpath.basename(path) == "setup.py")
    folders = {posixpath.dirname(path) or "." for path in setups if SIGN_IN_SETUP in _text(repo, change.base, path)}
    nearest = (
        next((f for f in (*map(str, PurePosixPath(p).parents), "python") if f in folders), None) for p in touched
    )
    steps = [
        IN_PLACE if folder == "." else f"(cd {shlex.quote(f'./{folder}')} && {IN_PLACE})"
        for folder in sorted(set(filter(None, nearest)))
    ]
    if changed:
        steps += [_importing(path, files) for path in _loaders(repo, change.base, files, changed)]
    return " && ".join(steps[:_MOST_BUILDS]) or None


def has_gpu_sources(change: Change) -> bool:
    return any(path.endswith((".cu", ".hip")) for path in change.repo.files(change.base))


def _loaders(repo: Repository, commit: str, files: Collection[str], changed: Sequence[str]) -> list[str]:
    """The files that call `cpp_extension.load`: those that name a changed file, or else the nearest first."""
    if not any(path.endswith(".py") for path in files):
        return []
    pattern = ("grep", "-lwFIz", "--no-textconv", "cpp_extension", commit, "--", "*.py")
    _, listing, _ = repo.call(*pattern, env={"GIT_LITERAL_PATHSPECS": "0"})
    listed = (entry.partition(":")[2] for entry in decode(listing).split("\0"))
    candidates = [path for path in listed if path in files and posixpath.basename(path) != "setup.py"]
    texts = {path: _text(repo, commit, path) for path in candidates[:_MOST_READ]}
    loaders = [path for path, text in texts.items() if re.search(r"(?:(?<![\w.])|extension\.)load(?:_inline)?\(", text)]
    naming = [path for path in loaders if any(posixpath.basename(each) in texts[path] for each in changed)]
    return sorted(naming or loaders, key=lambda path: -max(len(posixpath.commonpath([path, each])) for each in changed))


def _text(repo: Repository, commit: str, path: str) -> str:
    return (repo.read(commit, path) or b"").decode(errors="replace")


def _importing(path: str, files: Collection[str]) -> str:
    """What it compiles is kept with the build. If it fails, so will the tests, and they say why."""
    file = PurePosixPath(path.removesuffix(".py"))
    root = next((each.parent for each in reversed(file.parents[:-1]) if f"{each}/__init__.py" in files), file.parent)
    module = ".".join(file.relative_to(root).parts).removesuffix(".__init__")
    code = f"import sys; sys.path.insert(0, {str(root)!r}); __import__({module!r})"
    return f"{{ python -c {shlex.quote(code)} || true; }}"
