"""How a Python repository builds its C++ and CUDA extensions, where the policy does not say."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from rules.change import Change
from rules.changed.functions import ChangedFunction
from rules.git import decode

IN_PLACE = "python setup.py build_ext --inplace"
SIGN_IN_SETUP = "ext_modules"
_UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_FEW_UNITS = 12
_MOST_BUILDS = 4
_MOST_PATHS = 100
_LOAD = re.compile(r"(?:(?<![\w.])|extension\.)load(?:_inline)?\(")


def found_build(change: Change, functions: Sequence[ChangedFunction]) -> str | None:
    """From the base's files. A large extension may take hours, so it is built only for a change to compiled code."""
    compiled = list(dict.fromkeys(each.path for each in functions if not each.is_python))[:_MOST_PATHS]
    steps = [
        IN_PLACE if folder == "." else f"(cd {shlex.quote(f'./{folder}')} && {IN_PLACE})"
        for folder in _with_setup(change, compiled or [each.path for each in functions[:_MOST_PATHS]])
    ]
    if compiled:
        steps += [_importing(change, path) for path in _loaders(change, compiled)[:_MOST_BUILDS]]
    elif steps and sum(path.endswith(_UNITS) for path in change.repo.files(change.base)) > _FEW_UNITS:
        return None
    return " && ".join(steps[:_MOST_BUILDS]) or None


def has_gpu_sources(change: Change) -> bool:
    return any(path.endswith((".cu", ".hip")) for path in change.repo.files(change.base))


def _with_setup(change: Change, paths: Sequence[str]) -> list[str]:
    """For each path, the nearest folder whose setup.py builds extensions."""
    near = [
        [str(folder / "setup.py") for folder in (*PurePosixPath(p).parents, PurePosixPath("python"))] for p in paths
    ]
    texts = _texts(change, {path for each in near for path in each})
    nearest = (next((path for path in each if SIGN_IN_SETUP in texts.get(path, "")), None) for each in near)
    return sorted({posixpath.dirname(path) or "." for path in nearest if path})


def _loaders(change: Change, changed: Sequence[str]) -> list[str]:
    """The files that call `cpp_extension.load`: those that name a changed file, or else that may include one."""
    listed = change.repo.grep(change.base, "-wF", "cpp_extension", among="*.py")
    texts = _texts(change, [path for path in listed if posixpath.basename(path) != "setup.py"][:_MOST_PATHS])
    loaders = [path for path, text in texts.items() if _LOAD.search(text)]
    naming = [path for path in loaders if any(posixpath.basename(each) in texts[path] for each in changed)]
    return naming or [path for path in loaders if any(_may_load(path, texts[path], each) for each in changed)]


def _may_load(loader: str, text: str, source: str) -> bool:
    """It lies above the source, or names its folder."""
    folder = PurePosixPath(source).parent
    return folder.is_relative_to(posixpath.dirname(loader)) or bool(
        re.search(rf"""["'/]{re.escape(folder.name or ".")}["'/]""", text)
    )


def _texts(change: Change, paths: Collection[str]) -> dict[str, str]:
    blobs = change.repo.files(change.base, paths) if paths else {}
    contents = change.repo.blobs(blobs.values()) if blobs else {}
    return {path: decode(contents[blob]) for path, blob in blobs.items()}


def _importing(change: Change, path: str) -> str:
    """What it compiles is kept with the build. If it fails, so will the tests, and they say why."""
    file = PurePosixPath(path.removesuffix(".py"))
    marks = {str(folder / "__init__.py"): folder.parent for folder in reversed(file.parents[:-1])}
    present = change.repo.files(change.base, marks) if marks else {}
    root = next((above for mark, above in marks.items() if mark in present), file.parent)
    module = ".".join(file.relative_to(root).parts).removesuffix(".__init__")
    code = "import sys; sys.path.insert(0, sys.argv.pop()); __import__(sys.argv.pop())"
    return f"{{ python -c {shlex.join([code, module, str(root)])} || true; }}"
