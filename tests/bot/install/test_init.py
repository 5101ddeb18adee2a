import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from bot.cli.init import init
from bot.gate.policy import POLICY_PATH, parse_policy
from bot.install.checkout import Checkout
from bot.install.schema import policy_schema
from bot.install.starter import starter_policy
from rules.errors import InputError
from tests.support.jobs import require_bubblewrap
from tests.support.tools import kernelgate

CASE = """\
import numpy
from fast.layers import softmax as custom_kernel
def generate_input(seed, rows, cols=64): ...
def ref_kernel(data): ...
"""
PACKAGE = {
    "src/fast/__init__.py": "",
    "src/fast/layers/__init__.py": "from .softmax import softmax\nfrom .rope import rope\n",
    "src/fast/layers/softmax.py": "from ..ops import softmax_rows\nfrom fast import helpers\n",
    "src/fast/layers/rope.py": "import triton\n",
    "src/fast/helpers.py": "",
    "src/fast/ops/__init__.py": "from fast.ops.softmax import softmax_rows\n",
    "src/fast/ops/softmax.py": "SOURCE = 'softmax.cpp'\n",
    "src/fast/ops/softmax.cpp": "",
}
TRITON = """\
import triton
from fast.layers import rope
@triton.testing.perf_report(triton.testing.Benchmark(line_names=["Torch", "Fused: #1"], ylabel="GB/s"))
def bench(): ...
bench.run(print_data=True)
"""
EVERYTHING = PACKAGE | {
    "bench/softmax.py": CASE,
    "bench/bench_rope.py": TRITON,
    "tests/test_rope.py": "from fast.layers import rope\ndef test_speed(benchmark): ...\n",
    "gemm/gemm.cuh": "",
    "gemm/gemm.cu": "__global__ void gemm();",
    "gemm/bench/main.cc": '#include "../gemm.cuh"\nBENCHMARK(BM_gemm);\n',
    "gemm/bench/CMakeLists.txt": "add_executable(other other.cc)\nadd_executable(gemm_bench main.cc)\n",
    "scan_bench.cu": "NVBENCH_BENCH(scan);\n",
    "bench/by hand.py": "if __name__ == '__main__': do_bench(run)\n",
    "bench/plot.py": "if __name__ == '__main__': ...\n",
    "lib/third_party/theirs/case.py": CASE,
}


def written(repo, files):
    repo.commit(files)
    return starter_policy(Checkout(repo.path)).text


def policy_in(repo):
    return parse_policy((repo.path / POLICY_PATH).read_bytes(), "policy")


def all_turned_on(text):
    before, _, after = text.partition("\nbenchmarks:\n")
    entries = re.sub(r"(?m)^  # (?=[\w-]+:(?:  #|$)|  [a-z]+: )", "  ", after)
    return parse_policy(f"{before}\nbenchmarks:\n{entries}".encode(), "policy")


def test_it_finds_cases_and_benchmarks_with_the_files_that_they_measure(repo):
    policy = parse_policy(written(repo, EVERYTHING).encode(), "policy")
    assert (policy.mode, policy.ignore) == ("advisory", ("lib/third_party/**",))
    softmax, triton, pytest_benchmark = policy.benchmarks.values()
    assert list(policy.benchmarks) == ["softmax", "rope", "rope-2"]
    assert softmax.paths == ("src/fast/layers/softmax.py", "src/fast/ops/softmax.cpp", "src/fast/ops/softmax.py")
    assert (softmax.case, softmax.device, softmax.shapes) == ("bench/softmax.py", "cpu", ({"rows": 256},))
    assert (triton.paths, triton.column, triton.device) == (("src/fast/layers/rope.py",), "Fused: #1", "cuda")
    assert (pytest_benchmark.format, pytest_benchmark.output) == ("pytest-benchmark", "results.json")


def test_what_needs_a_person_is_commented_out_and_loads_once_it_is_not(repo):
    text = written(repo, EVERYTHING)
    assert "# gemm:  # to do: check `build` and `command`" in text
    assert "#   bench/by hand.py" in text and "plot.py" not in text
    benchmarks = all_turned_on(text).benchmarks
    assert benchmarks["gemm"].paths == ("gemm/gemm.cu", "gemm/gemm.cuh")
    assert benchmarks["gemm"].command == "build/gemm/bench/gemm_bench --benchmark_format=json"
    assert (benchmarks["scan"].format, benchmarks["script"].format) == ("nvbench", "pattern")


def test_many_commands_are_left_for_a_person_to_choose(repo):
    script = "from fast.layers import rope\nif __name__ == '__main__': run_benchmarks()\n"
    scripts = {f"benchmark/scripts/benchmark_op{number}.py": script for number in range(9)}
    text = written(repo, PACKAGE | scripts | {"benchmark/data/all_benchmark_data.csv": "", "softmax_case.py": CASE})
    assert list(parse_policy(text.encode(), "policy").benchmarks) == ["softmax"]
    assert "#   benchmark/scripts/benchmark_op8.py (csv)" in text

    init(repo.path)
    init(repo.path, add=Path("benchmark/scripts/benchmark_op8.py"))
    assert {name: each.column for name, each in policy_in(repo).benchmarks.items()} == {
        "op8": "y_value_50",
        "softmax": None,
    }
    with pytest.raises(InputError, match="already in the policy, as benchmark `op8`"):
        init(repo.path, add=repo.path / "benchmark/scripts/benchmark_op8.py")


def test_a_kernels_module_gets_a_case_file_that_runs_once_its_reference_is_written(repo):
    require_bubblewrap()
    repo.commit(
        {"src/fast/add.py": "def _helper(): ...\ndef check(): ...\ndef fast_add(a, b, out=None): return a + b\n"}
    )
    init(repo.path)
    said = kernelgate("init", "--repo", repo.path, "--add", "src/fast/add.py").stdout
    case, policy = ((repo.path / path).read_text() for path in ("bench/add_case.py", POLICY_PATH))
    quick = re.sub(
        r"(?m)^    shapes: .*", "    shapes: [{rows: 8, cols: 8}]\n    processes: 2\n    budget: 0.1", policy
    )
    repo.commit({"bench/add_case.py": re.sub(r"raise .*", "return a + b", case), POLICY_PATH: quick})

    done = kernelgate(*said.splitlines()[-1].split()[1:], "--repo", repo.path, "--format", "json")

    (measurement,) = json.loads(done.stdout)["measurements"]
    assert (len(measurement["rows"]), measurement["problems"]) == (1, [])


def test_a_case_calls_the_autograd_function_and_not_the_triton_kernel(repo):
    kernel = """\
import torch, triton
@triton.jit
def norm_kernel(pointer): ...
class NormFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps=1e-6): ...
"""
    repo.commit({"python/ops/norm.py": kernel, "benchmarks/README": "", "ops.cu": "", POLICY_PATH: ""})
    init(repo.path, add=Path("python/ops/norm.py"))
    benchmark = policy_in(repo).benchmarks["norm"]
    case = (repo.path / benchmark.case).read_text()
    assert (benchmark.case, benchmark.device) == ("benchmarks/norm_case.py", "cuda")
    assert "from ops.norm import NormFunction\n" in case and "return NormFunction.apply(x, weight)" in case
    for path, message in (("ops.cu", "module that launches"), ("absent.py", "check the path")):
        with pytest.raises(InputError, match=message):
            init(repo.path, add=Path(path))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffbenchmarks:  # ours\r\n    softmax: {paths: [a], case: a.py}\r\nmode: advisory\r\n",
        "benchmarks:\nfixes:\n    build: make",
        "mode: advisory\nbenchmarks:",
        "mode: advisory  # for now",
    ],
)
def test_adding_keeps_what_the_policy_says_and_how(repo, text):
    repo.commit(PACKAGE | {"bench/softmax.py": CASE, POLICY_PATH: text.encode()})
    init(repo.path, add=Path("bench/softmax.py"))
    lines = (repo.path / POLICY_PATH).read_bytes().decode().split("\n")
    assert next(iter(policy_in(repo).benchmarks.values())).case == "bench/softmax.py"
    assert set(text.lstrip("\ufeff").split("\n")) <= set(lines)


def test_a_policy_that_cannot_be_added_to_is_left_alone(repo):
    repo.commit(PACKAGE | {"bench/softmax.py": CASE, POLICY_PATH: '{"benchmarks": {}}'})
    with pytest.raises(InputError, match="line of its own"):
        init(repo.path, add=Path("bench/softmax.py"))
    assert policy_in(repo).benchmarks == {}


@pytest.mark.parametrize("name", ["no.py", "1e3.py", "it's #1: [x].py", "línea.py", "a\nmode: enforce\nb.py"])
def test_odd_files_give_a_policy_that_loads(repo, name):
    text = written(repo, PACKAGE | {name: CASE, "broken.py": CASE + "def (", "bench/old.py": b"\xff\0"})
    policy = parse_policy(text.encode(), "policy")
    assert policy.mode == "advisory"
    assert [benchmark.case for benchmark in policy.benchmarks.values()] == [name] * name.isprintable()


def test_the_command_writes_at_the_root_and_never_overwrites(repo):
    repo.commit(PACKAGE)
    (repo.path / "uncommitted.py").write_text(CASE)
    first = kernelgate("init", "--repo", repo.path / "src")
    assert (first.returncode, "1 on" in first.stdout) == (0, True)
    policy = repo.path / POLICY_PATH
    schema = json.loads((policy.parent / re.search(r"\$schema=(\S+)", policy.read_text())[1]).read_text())
    jsonschema.validate(yaml.safe_load(policy.read_text()), schema)

    policy.write_text("mode: enforce\n")
    with pytest.raises(InputError, match="--print"):
        init(repo.path)
    assert policy.read_text() == "mode: enforce\n"


def test_print_writes_nothing(repo, capfd):
    init(repo.path, to_stdout=True)
    assert parse_policy(capfd.readouterr().out.encode(), "policy").benchmarks == {}
    assert not (repo.path / ".github").exists()


def test_a_bare_repository_is_refused(repo):
    repo.git("init", "-q", "--bare", "inner.git")
    with pytest.raises(InputError, match="no work tree"):
        init(repo.path / "inner.git")


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("benchmarks:\nfixes:\nignore:", True),
        ("benchmarks: {a: {paths: [x], command: b, format: nvbench}}", True),
        ("benchmarks: {a: {paths: [x], command: b, format: nvbnch}}", False),
        ("benchmarks: {a: {paths: [x], case: b, tolerance: {rtl: 1}}}", False),
        ("benchmarks: {a: {case: b}}", False),
        ("mood: advisory", False),
    ],
)
def test_the_schema_agrees_with_the_loader(text, valid):
    schema = json.loads(policy_schema())
    jsonschema.Draft202012Validator.check_schema(schema)
    assert jsonschema.Draft202012Validator(schema).is_valid(yaml.safe_load(text)) is valid
    assert "advisory" in schema["properties"]["mode"]["description"]
    if valid:
        parse_policy(text.encode(), "policy")
    else:
        with pytest.raises(InputError):
            parse_policy(text.encode(), "policy")


def test_a_case_gives_each_parameter_its_kind_and_hides_none_of_its_own_names(repo):
    module = """\
def is_fast(): ...
def block_for(n): ...
class Layer:
    def __init__(self, width): ...
    def forward(self, x): ...
def custom_kernel(data, rows, scale: float, dim): return data.shape, rows, scale, dim
"""
    repo.commit({"ops.py": module, "sizes.py": "def block_for(n, dtype): ...", "test_ops.py": "def test_it(x): ..."})
    (repo.path / ".github").mkdir()
    (repo.path / POLICY_PATH).write_text("benchmarks:\n  # ops:\n  #   paths: [a]\n")
    init(repo.path, add=Path("ops.py"))

    call = "from bench.ops_case import *; print(custom_kernel(generate_input(0, rows=2, cols=3)))"
    done = subprocess.run([sys.executable, "-c", call], cwd=repo.path, capture_output=True, text=True)
    assert (done.stdout, list(policy_in(repo).benchmarks)) == ("((2, 3), 3, 1e-05, -1)\n", ["ops-2"])
    for path in ("sizes.py", "test_ops.py"):
        with pytest.raises(InputError, match="a function of arrays"):
            init(repo.path, add=Path(path))
