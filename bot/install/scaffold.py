"""A case file for a kernel's Python module, finished as far as the module's text allows."""

import ast
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.install.checkout import Checkout
from bot.install.discover import USES_A_GPU, Found
from bot.install.measured import IMPORT_ROOTS, is_tooling, measured_paths, subject
from bot.install.templates import render
from rules.errors import InputError

_FOLDERS = ("benchmark", "benchmarks", "bench")
_CASE_NAMES = ("generate_input", "custom_kernel", "ref_kernel", "seed", "rows", "cols", "data", "torch", "numpy")
_STARTING_VALUES = {"int": "cols", "float": "1e-5", "bool": "False", "str": '""', "axis": "-1"}
_NAMED_LIKE = {
    "axis": r"dim|axis",
    "float": r"eps(?:ilon)?|alpha|beta\d?|lr|temperature",
    "bool": r"(?:is|use|has)_\w+|causal|inplace|training",
    "int": r"n|seed|rows|cols|(?:n|num|block)_\w+|\w+_(?:size|len|dim|index)|size",
    "other": r"dtype|device|stream|config|args|mode|name|path|file(?:name)?|shape|fn|func",
}
_SHAPES = [{"rows": 1024, "cols": 4096}, {"rows": 131, "cols": 3001}]


@dataclass(frozen=True)
class _EntryPoint:
    name: str
    call: str
    parameters: dict[str, str | None]
    """The required ones, each with a value to begin with; None for an array."""
    launches: bool = False


def case_for(checkout: Checkout, kernel: str) -> tuple[Found, str]:
    """Its entry in the policy, and the file's text."""
    points = _entry_points(checkout.module(kernel)) if kernel.endswith(".py") else []
    module = _module_name(kernel)
    points = [
        point for point in points if None in point.parameters.values() and not is_tooling(PurePosixPath(kernel).name)
    ]
    if not points or not all(map(str.isidentifier, module.split("."))):
        raise InputError(
            f"{kernel} is neither a benchmark of a known kind nor a Python module with a function of arrays;"
            " give the module that launches the kernel, or write the policy's entry yourself"
        )
    name = subject(kernel.removesuffix("/__init__.py"))
    named = [point for point in points if name.replace("_", "") in point.name.lower().replace("_", "")]
    chosen = (named or [point for point in points if point.launches] or points)[0]
    folder = next((each for each in _FOLDERS if (checkout.root / each).is_dir()), _FOLDERS[-1])
    path, paths = f"{folder}/{name}_case.py", [kernel, *measured_paths(checkout, kernel)]
    source = "\n".join(map(checkout.text, paths))
    on_gpu = bool(USES_A_GPU.search(source))
    others = [point.name for point in points if point is not chosen]
    imported = f"{chosen.name}_under_test" if chosen.name in _CASE_NAMES else chosen.name
    values = {
        f"{name}_" if name in (*_CASE_NAMES, imported) else name: value for name, value in chosen.parameters.items()
    }
    call = imported + chosen.call.removeprefix(chosen.name)
    text = render(
        "case.py.j2",
        module=module,
        original=chosen.name,
        imported=imported,
        call=call,
        values=values,
        others=others,
        on_gpu=on_gpu,
        torch="torch" in source,
    )
    return Found(path, {"paths": paths, "case": path, "shapes": _SHAPES, "device": "cuda" if on_gpu else "cpu"}), text


def _module_name(path: str) -> str:
    parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
    return ".".join(parts[1:] if parts[0] in IMPORT_ROOTS and parts[1:] else parts)


def _entry_points(module: ast.Module) -> list[_EntryPoint]:
    """Autograd functions first, as a package's users call those. A Triton kernel needs its launcher."""
    classes, functions = [], []
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_") and not _is_device_code(node):
            launches = any(isinstance(n, ast.Call) and isinstance(n.func, ast.Subscript) for n in ast.walk(node))
            functions.append(_EntryPoint(node.name, node.name, _parameters(node), launches))
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_") and not _needs_arguments(node):
            call = ".apply" if any(ast.unparse(base).endswith("Function") for base in node.bases) else "()"
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.name == "forward":
                    classes.append(_EntryPoint(node.name, node.name + call, _parameters(method), launches=True))
    return sorted(classes, key=lambda point: point.call.endswith("()")) + functions


def _needs_arguments(layer: ast.ClassDef) -> bool:
    return any(
        isinstance(node, ast.FunctionDef) and node.name == "__init__" and _parameters(node) for node in layer.body
    )


def _parameters(function: ast.FunctionDef) -> dict[str, str | None]:
    """An annotation tells a parameter's kind, and failing that its name."""
    signature = function.args
    defaults = len(signature.defaults)
    positional = [*signature.posonlyargs, *signature.args][: -defaults or None]
    keywords = [one for one, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if not default]
    found: dict[str, str | None] = {}
    for one in (*positional, *keywords):
        hint = ast.unparse(one.annotation) if one.annotation else ""
        if re.search(r"Tensor|[aA]rray", hint):
            found[one.arg] = None
        elif one.arg not in ("self", "ctx"):
            guessed = next((kind for kind, names in _NAMED_LIKE.items() if re.fullmatch(names, one.arg, re.I)), "")
            found[one.arg] = _STARTING_VALUES.get(hint or guessed, "None") if hint or guessed else None
    return found


def _is_device_code(function: ast.FunctionDef) -> bool:
    return any(
        ast.unparse(mark).startswith(("triton.", "gluon.", "cuda.jit", "cute.")) for mark in function.decorator_list
    )
