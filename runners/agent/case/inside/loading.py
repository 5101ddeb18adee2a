"""Imports a case file with its own tree first on the path, and none of kernelgate in its way."""

import importlib.util
import os
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, Protocol, TextIO

from runners.agent.case.inside import reproducer, values, varying
from runners.agent.case.inside.poison import filling_empty
from runners.agent.case.inside.reproducer import Draft
from runners.agent.case.inside.values import Unfit
from runners.agent.case.variations import HUGE, KEY
from runners.agent.code import line_tables

_OUR_PACKAGES = ("bot", "rules", "runners")
_FIELDS = (("name", r"[\w.-]+"), ("version", r"\d[\w.+]*"))
_SOURCE_FOLDERS = ("src", "python")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class _TreeFirst:
    """An installed kernelgate's packages would otherwise outrank the tree's folders that have no `__init__.py`."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _OUR_PACKAGES or not (spec := PathFinder.find_spec(name, self._folders)):
            return None
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations = list(spec.submodule_search_locations)  # or it would follow sys.path
        return spec

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """A package that asks for its own version at import finds one, though the tree is not installed."""
        for name, version in _own_distributions():
            if context.name and re.sub(r"[-_.]+", "-", context.name.lower()) == re.sub(r"[-_.]+", "-", name.lower()):
                yield _metadata(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")


class _OtherProjects:
    """The repository's other projects, for what nothing else finds: an installed copy may have compiled parts."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree

    @cached_property
    def _folders(self) -> list[str]:
        files = (
            file for depth in ("*", "*/*") for name in _PROJECT_FILES for file in self._tree.glob(f"{depth}/{name}")
        )
        return [str(file.parent / name) for file in sorted(files) for name in (".", *_SOURCE_FOLDERS)]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = None if path else PathFinder.find_spec(name, self._folders)
        return spec if spec and spec.origin else None


def _metadata(text: str) -> Any:
    from importlib.metadata import Distribution  # whoever asks has imported it; it is a tenth of a process's start

    class Metadata(Distribution):
        def read_text(self, filename: str) -> str | None:
            return text if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Any:
            return Path(path).absolute()

    return Metadata()


@cache
def _own_distributions() -> list[tuple[str, str]]:
    found = []
    for path in (Path(folder, name) for folder in (".", "python") for name in _PROJECT_FILES):
        text = path.read_text(errors="replace") if path.is_file() else ""
        text = text.partition("[project]")[2] or text.partition("setup(")[2] or text
        name, version = (re.search(rf"""(?<![\w-]){key}\s*=\s*["']?({form})""", text) for key, form in _FIELDS)
        if name:
            found.append((name[1], version[1] if version else "0.0.0"))
    return found


def enter_tree(roots: Sequence[str]) -> None:
    """`roots` are more folders to import from."""
    tree = Path.cwd()
    folders = list(dict.fromkeys(str(tree / name) for name in (".", *roots, *_SOURCE_FOLDERS)))
    sys.path[:1] = folders
    line_tables.go_on()
    for name in [name for name in sys.modules if name.partition(".")[0] in _OUR_PACKAGES]:
        del sys.modules[name]
    sys.meta_path.insert(0, _TreeFirst(folders))
    sys.meta_path.append(_OtherProjects(tree))


def private_streams() -> tuple[TextIO, TextIO]:
    """Whatever the repository's code prints, from Python or from C, goes to the log."""
    streams = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return streams


class Case(Protocol):
    """A source of inputs, and the call to make on them: a case file, or recorded calls."""

    def generate(self, shape: Mapping[str, Any], seed: int, laid_out: bool = True) -> Any:
        """Unless it is to be `laid_out`, a variation keeps the plain layout."""

    def prepare(self, data: Any) -> Any:
        """What must come before the call, and is not timed. `function` gets what this returns."""

    def function(self, prepared: Any, /) -> Any: ...

    def outputs(self, shape: Mapping[str, Any], result: Any, data: Any) -> list[Any]: ...

    def work(self, shape: Mapping[str, Any]) -> dict[str, float]: ...

    def has_two_stages(self, shape: Mapping[str, Any]) -> bool:
        """Whether `prepare` itself works on the GPU."""

    def room(self, shape: Mapping[str, Any]) -> int:
        """For how many calls it can have inputs at a time."""

    def draft(self, shape: Mapping[str, Any], seed: int) -> Draft:
        """The call as source, for a reproducer."""


def seed_all(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)


class CaseFile:
    def __init__(self, path: str, function: str) -> None:
        spec = importlib.util.spec_from_file_location("kernelgate_case", Path(path).absolute())
        if not (spec and spec.loader):
            raise Unfit(f"{path} is not a Python file")
        self._module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)
        for name in ("generate_input", function):
            if not callable(getattr(self._module, name, None)):
                raise Unfit(f"{path} defines no function `{name}`")
        self._origin = path, function
        self._generate_input = self._module.generate_input
        self.function: Callable[[Any], Any] = getattr(self._module, function)

    def generate(self, shape: Mapping[str, Any], seed: int, laid_out: bool = True) -> Any:
        seed_all(seed)  # for a case that draws from the global generators
        if not (variation := varying.variation_of(shape)) or not variation.code:
            return self._generate_input(seed=seed, **_sizes(shape))
        data = self._with_marked_buffers(shape, seed)
        chosen = [*map(id, varying.chosen(values.arrays(data), variation, varying.has_both_signs, laid_out))]
        return varying.replaced(data, lambda a: varying.varied(a, variation, laid_out) if id(a) in chosen else a)

    def _with_marked_buffers(self, shape: Mapping[str, Any], seed: int) -> Any:
        with filling_empty():
            return self._generate_input(seed=seed, **_sizes(shape))

    def prepare(self, data: Any) -> Any:
        return data

    def outputs(self, shape: Mapping[str, Any], result: Any, data: Any) -> list[Any]:
        found = values.outputs(result, data)
        return [*map(values.thinned, found)] if varying.variation_of(shape) is HUGE else found

    def draft(self, shape: Mapping[str, Any], seed: int) -> Draft:
        (path, function), data = self._origin, self._with_marked_buffers(shape, seed)
        arrays = dict(reproducer.accessors(data, "data"))
        arguments = ", ".join(f"{name}={value!r}" for name, value in {"seed": seed, **_sizes(shape)}.items())
        libraries = reproducer.imports_for(list(arrays.values()))
        setup = [f"{'torch.manual_seed' if 'torch' in line else 'np.random.seed'}({seed})" for line in libraries]
        setup += [f"case = runpy.run_path({path!r})", f"data = case['generate_input']({arguments})"]
        if (variation := varying.variation_of(shape)) and variation.code:
            chosen = [*map(id, varying.chosen(values.arrays(data), variation, varying.has_both_signs, True))]
            setup += ["data = list(data)"] * isinstance(data, tuple)
            setup += [
                reproducer.varied_line(name, variation, reproducer.library_of(array))
                for name, array in arrays.items()
                if id(array) in chosen
            ]
        inputs = [name for name, array in arrays.items() if values.is_array(array)]
        return Draft(["import runpy", *libraries], setup, [f"out = case[{function!r}](data)"], inputs)

    def has_two_stages(self, shape: Mapping[str, Any]) -> bool:
        return False

    def room(self, shape: Mapping[str, Any]) -> int:
        return sys.maxsize

    def work(self, shape: Mapping[str, Any]) -> dict[str, float]:
        stated = (name for name in ("flops", "bytes_moved") if callable(getattr(self._module, name, None)))
        return {name: float(getattr(self._module, name)(**_sizes(shape))) for name in stated}


def _sizes(shape: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in shape.items() if name != KEY}


def installed_copies() -> dict[str, str]:
    """The packages that the tree holds but that were imported from elsewhere, each with where it came from."""
    tree = Path.cwd()
    own = {folder.name: folder for folder in tree.glob("*/*") if not (folder.parent / "__init__.py").exists()}
    outside: dict[str, list[Path]] = defaultdict(list)
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        if package in own and package not in sys.stdlib_module_names:
            file = Path(vars(module).get("__file__") or tree)
            if file.suffix == ".py" and file.is_absolute() and not file.is_relative_to(tree):
                outside[package].append(file)
    return {package: str(files[0].parent) for package, files in outside.items() if _holds_most(own[package], files)}


def _holds_most(folder: Path, files: list[Path]) -> bool:
    """A folder that is merely named `triton` holds few of the files of the library."""
    root = files[0].parent
    held = sum(file.is_relative_to(root) and (folder / file.relative_to(root)).is_file() for file in files)
    return root.name == folder.name and held > len(files) / 2
