"""Finds a repository's case files and existing benchmarks."""

import ast
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from bot.install.builds import Recipe, extension_build, python_tests, recipe
from bot.install.checkout import Checkout
from bot.install.measured import NATIVE, measured_paths
from runners.formats.units import unit_in

_CASE_NAMES = {"generate_input", "custom_kernel", "ref_kernel"}
_GUESSED_SIZE = 256
GPU_SOURCES = (".cu", ".cuh", ".hip")
_CHECKS_ITSELF = re.compile(r"(?:validate|verify|assert_close|allclose|check_?(?:result|correct))\w*\s*[(<]", re.I)
USES_A_GPU = re.compile(r"cuda|triton|cupy|\bhip|gpu|device|nvbench|cutlass|__global__", re.IGNORECASE)
_OTHER_LIBRARY = re.compile(r"torch|cublas|rocblas|cudnn|eager|naive|native|ref|baseline|compile", re.IGNORECASE)
_BENCHMARK_NAME = re.compile(r"(?:bench|(?<![a-z])perf(?![a-z]))[^/]*(?:/(?:main|run)[^/]*)?$", re.IGNORECASE)
_TIMING_HELPER = re.compile(r"(?:do_bench|bench(?:mark)?_(?:kineto|kernel|forward|fwd|main|gpu))\w*\(")
_CLOCK = re.compile(
    r"perf_counter|time\.time|timeit|Timer|lapsed_?[tT]ime|chrono|clock(?:_gettime)?\(|gettimeofday|get_wtime|rdtsc|_time_us|[gG][bB]/s|FLOP"
)
_LIGER_RESULTS = "benchmark/data/all_benchmark_data.csv"


@dataclass(frozen=True)
class Found:
    source: str
    settings: dict[str, object]
    """A benchmark's keys in the policy."""
    to_do: str = ""
    """What a person must settle before it can run."""
    note: str = ""


def discover(checkout: Checkout) -> list[Found]:
    """Case files first."""
    found = filter(None, (recognise(checkout, path) for path in checkout.files if path.endswith((".py", *NATIVE))))
    return sorted(found, key=lambda one: "case" not in one.settings)


def recognise(checkout: Checkout, path: str) -> Found | None:
    return next(filter(None, (recogniser(checkout, path) for recogniser in _RECOGNISERS)), None)


def other_scripts(checkout: Checkout, found: list[Found]) -> list[str]:
    """Programs that time something, and print their figures in a way of their own. The likeliest come first."""
    known = {one.source for one in found}
    sources = (path for path in checkout.files if path not in known and path.endswith((".py", *NATIVE)))
    programs = [path for path in sources if is_timing_program(checkout, path)]
    return sorted(programs, key=lambda path: not _BENCHMARK_NAME.search(path))


def is_timing_program(checkout: Checkout, path: str) -> bool:
    text = checkout.text(path)
    times = _TIMING_HELPER.search(text) or (_BENCHMARK_NAME.search(path) and _CLOCK.search(text))
    return bool(times) and _is_program(checkout, path)


def _is_program(checkout: Checkout, path: str) -> bool:
    if not path.endswith(".py"):
        return bool(re.search(r"\bint main\b", checkout.text(path)))
    return "__main__" in checkout.text(path) or any(isinstance(node, ast.For) for node in checkout.module(path).body)


def _found(checkout: Checkout, path: str, settings: dict[str, object], to_do: str = "", note: str = "") -> Found:
    paths = measured_paths(checkout, path)
    if not paths:
        to_do = "; ".join(filter(None, ["list the kernel's files in `paths`", to_do]))
    texts = map(checkout.text, [path, *paths])
    on_cpu = not any("*" in glob for glob in paths) and not any(map(USES_A_GPU.search, texts))
    if build := extension_build(checkout):
        settings = {"build": build, **settings}
    if "command" in settings and (tests := python_tests(checkout, path)):
        settings = {**settings, "check": f"python -m pytest {shlex.join(tests)}"}
    return Found(path, {"paths": paths or [path], **settings, "device": "cpu" if on_cpu else "cuda"}, to_do, note)


def _case_file(checkout: Checkout, path: str) -> Found | None:
    if not path.endswith(".py") or not all(name in checkout.text(path) for name in _CASE_NAMES):
        return None
    nodes = [node for statement in checkout.module(path).body for node in _bindings(statement)]
    if not {name for name, _ in nodes} >= _CASE_NAMES:
        return None
    generator = dict(nodes)["generate_input"]
    sizes = required_parameters(generator.args) if isinstance(generator, ast.FunctionDef) else []
    shapes = {"shapes": [dict.fromkeys(sizes, _GUESSED_SIZE)]} if sizes else {}
    note = "the shape is a guess: list those that matter" if sizes else ""
    return _found(checkout, path, {"case": path, **shapes}, note=note)


def _bindings(statement: ast.stmt) -> list[tuple[str, ast.AST]]:
    if isinstance(statement, ast.FunctionDef):
        return [(statement.name, statement)]
    if isinstance(statement, ast.ImportFrom):
        return [(alias.asname or alias.name, statement) for alias in statement.names]
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return [(target.id, statement) for target in targets if isinstance(target, ast.Name)]


def required_parameters(parameters: ast.arguments) -> list[str]:
    positional = parameters.args[: len(parameters.args) - len(parameters.defaults)]
    keywords = [one for one, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True) if not default]
    return [parameter.arg for parameter in (*positional, *keywords) if parameter.arg != "seed"]


def _triton(checkout: Checkout, path: str) -> Found | None:
    text = checkout.text(path)
    if not path.endswith(".py") or "perf_report" not in text or "line_names" not in text:
        return None
    providers = _strings(checkout, path, "line_names")
    ours = list(dict.fromkeys(name for name in providers if not _OTHER_LIBRARY.search(name)))
    has_unit = any(map(unit_in, _strings(checkout, path, "ylabel")))
    steps = (
        "set `column` to the provider to compare" * (len(ours) != 1),
        "check `unit`" * (not has_unit),
        "check that it passes print_data=True" * ("print_data=True" not in text),
    )
    settings = {"command": f"python {shlex.quote(path)}", "format": "triton", "column": ours[0] if ours else "Triton"}
    return _found(checkout, path, {**settings, **({} if has_unit else {"unit": "ms"})}, "; ".join(filter(None, steps)))


def _strings(checkout: Checkout, path: str, keyword: str) -> list[str]:
    """The strings that are written out in the keyword arguments of this name."""
    arguments = (n for n in ast.walk(checkout.module(path)) if isinstance(n, ast.keyword) and n.arg == keyword)
    written = (n for a in arguments for n in (a.value.elts if isinstance(a.value, ast.List | ast.Tuple) else [a.value]))
    return [node.value for node in written if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _pytest_benchmark(checkout: Checkout, path: str) -> Found | None:
    if not path.endswith(".py") or not re.search(r"def test\w*\([^)]*\bbenchmark\b", checkout.text(path)):
        return None
    command = f"python -m pytest {shlex.quote(path)} --benchmark-only --benchmark-json=results.json"
    return _found(checkout, path, {"command": command, "format": "pytest-benchmark", "output": "results.json"})


def _liger(checkout: Checkout, path: str) -> Found | None:
    """Liger-Kernel's scripts, and its forks', add their results to one CSV file."""
    text = checkout.text(path)
    if _LIGER_RESULTS not in checkout.files or "__main__" not in text or "run_benchmarks(" not in text:
        return None
    settings: dict[str, object] = {
        "command": f"python {shlex.quote(path)}",
        "format": "csv",
        "output": _LIGER_RESULTS,
        "column": "y_value_50",
        "keys": ["kernel_provider", "metric_name", "kernel_operation_mode", "x_value", "extra_benchmark_config_str"],
        "rows": "=liger.* metric_name=speed",
        "unit": "ms",
    }
    return _found(checkout, path, settings, note="it asks for the package's version, so install that on the runner")


def _compiled(marker: str, form: str, arguments: str) -> Callable[[Checkout, str], Found | None]:
    def recognise(checkout: Checkout, path: str) -> Found | None:
        if not path.endswith(NATIVE) or not re.search(marker, checkout.text(path), re.MULTILINE):
            return None
        return _native(checkout, path, recipe(checkout, path), arguments, {"format": form})

    return recognise


def _native(checkout: Checkout, path: str, made: Recipe, arguments: str, output: Mapping[str, object]) -> Found:
    text = checkout.text(path)
    used = [*made.inputs, *measured_paths(checkout, path)]
    # A header that holds the timing loop is the benchmark's, and no kernel.
    helpers = [each for each in used if _TIMING_HELPER.search(checkout.text(each))]
    paths = [each for each in dict.fromkeys(used) if each not in helpers and not _lies_in(each, used)]
    holds_kernels = "__global__" in text or not paths
    check = made.check or ("self" if _CHECKS_ITSELF.search(text) else None)
    on_gpu = any(each.endswith(GPU_SOURCES) for each in (path, *paths))
    settings = {
        "paths": [path] * holds_kernels + paths,
        "build": made.build,
        "command": f"{made.program} {arguments}".strip(),
        **output,
        "check": check,
        "files": [path] * (not holds_kernels) + helpers + list(made.tests),
        "device": "cuda" if on_gpu else None,
    }
    note = "`check: self` is a guess: make sure that it fails on a wrong result" if check == "self" else ""
    return Found(path, {key: value for key, value in settings.items() if value}, "check `build` and `command`", note)


def _lies_in(path: str, globs: list[str]) -> bool:
    return any(glob != path and glob.endswith("/**") and path.startswith(glob[:-2]) for glob in globs)


def _backend_ops(checkout: Checkout, path: str) -> Found | None:
    """ggml's tool, which llama.cpp and whisper.cpp carry too. Unfiltered, it runs for hours."""
    if not path.endswith(NATIVE) or not all(sign in checkout.text(path) for sign in ("us/run", "MODE_PERF")):
        return None
    # On the CPU its own test has the same dot products on both sides, so those need the other one.
    made = recipe(checkout, path, tests=("test-quantize-fns",))
    made = replace(made, check=" && ".join(filter(None, [made.check, f"{made.program} test -b CPU -o MUL_MAT"])))
    output = {"format": "pattern", "pattern": r"^\s*(?P<name>\S+):\s+\d+ runs -\s+(?P<value>[\d.]+) (?P<unit>us)/run"}
    found = _native(checkout, path, made, "perf -b CPU -o MUL_MAT -p 'type_a=q4_0,.*,n=1,'", output)
    note = "choose what to time with -o and -p; for a GPU, build with -DGGML_CUDA=ON and set -b and `device`"
    return replace(found, settings={**found.settings, "device": "cpu"}, note=note)


def unread_script(checkout: Checkout, path: str) -> Found:
    """One of `other_scripts`. It lacks a `format`, which a run of it can show."""
    if path.endswith(NATIVE):
        return _native(checkout, path, recipe(checkout, path), "", {})
    return _found(checkout, path, {"command": f"python {shlex.quote(path)}"})


_RECOGNISERS = (
    _case_file,
    _triton,
    _pytest_benchmark,
    _liger,
    _backend_ops,
    _compiled(
        r"^\s*BENCHMARK(?:_TEMPLATE|_CAPTURE|_REGISTER_F|_F)?\(\w", "google-benchmark", "--benchmark_format=json"
    ),
    _compiled(r"^\s*NVBENCH_BENCH(?:_TYPES)?\(", "nvbench", "--json stdout"),
    _compiled(r"^#include .*cutlass_profiler\.h(?s:.*)^int main\b", "cutlass", "--operation=gemm --m=4096 --n=4096"),
    _compiled('"avg_ts"', "llama-bench", "-m MODEL.gguf -o json"),
)
