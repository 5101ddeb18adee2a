"""Comparing what real compilers produce. None of it needs a GPU."""

import contextlib
import random
import re
import shutil
import subprocess

import pytest

from runners.agent.code.compare import bare_name
from runners.agent.code.elf import DAMAGED, Elf
from runners.agent.code.kernels import Compressed, kernels_in
from runners.backends.settings import RunnerSettings
from runners.benchmark import Benchmark
from runners.job import Comparison
from runners.machine_code import MachineCode
from tests.support.jobs import Jobs, require_bubblewrap
from tests.support.tools import require

KERNELS = """
namespace ops {
template <int N> __global__ void pick(float* x, int at) {
  __shared__ float tile[N];
  float own[N];
  _Pragma("unroll 1") for (int i = 0; i < N; ++i) own[i] = x[i];
  tile[threadIdx.x] = own[at];
  __syncthreads();
  x[0] = tile[3];
}
template __global__ void pick<SIZE>(float*, int);
}
__global__ void fill(float* x) { x[threadIdx.x] = 1; }
"""
MAIN = 'extern "C" int puts(const char*);\nint main() { puts("a: 1 ms"); }\n'


def compared(repo, base, head, build, command="./bench"):
    require_bubblewrap()
    output = {"format": "pattern", "pattern": r"(?P<value>\d+) ms", "unit": "ms", "deterministic": True}
    task = Comparison("bench", Benchmark(paths=("**",), command=command, build=build, device="cpu", **output))
    (measured,) = Jobs(repo, repo.commit(base), repo.commit(head)).run_all(RunnerSettings(), [task])
    assert measured.problems == ()
    return measured.machine_code


def compiled(tmp_path, compiler, source, *options):
    """Its kernels, and what the compiler said."""
    (tmp_path / "k.cu").write_text(source.replace("SIZE", "300"))
    done = subprocess.run([compiler, *options, "-c", "k.cu"], cwd=tmp_path, capture_output=True, text=True, check=True)
    return kernels_in(Elf(memoryview((tmp_path / "k.o").read_bytes()))), done.stderr


def test_resources_are_those_that_nvcc_reports(tmp_path):
    require("nvcc")
    targets = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in (80, 90)]
    kernels, said = compiled(tmp_path, "nvcc", KERNELS, "--resource-usage", *targets)

    facts = r"'(\w+)' for '(\w+)'.*\n.*\n +(\d+) bytes stack.*\n.*Used (\d+) registers(?:.* (\d+) bytes smem)?"
    reported = {(name, arch): tuple(int(n or 0) for n in sizes) for name, arch, *sizes in re.findall(facts, said)}
    assert {(k.symbol, k.arch): (k.local_bytes, k.registers, k.shared_bytes) for k in kernels} == reported
    assert len(kernels) == 4 and max(kernel.local_bytes for kernel in kernels) >= 1200

    chance, sound = random.Random(0), (tmp_path / "k.o").read_bytes()
    for _ in range(200):
        damaged = bytearray(sound)
        for at in chance.sample(range(len(sound)), 40):
            damaged[at] = chance.choice([0, 255, 127])
        with contextlib.suppress(Compressed, *DAMAGED):
            assert len(kernels_in(Elf(memoryview(damaged)))) <= 4


def test_resources_are_those_that_hipcc_reports(tmp_path):
    if not shutil.which("hipcc"):
        pytest.skip("needs hipcc")
    options = ["--offload-arch=gfx90a", "-O3", "-Rpass-analysis=kernel-resource-usage"]
    kernels, said = compiled(tmp_path, "hipcc", f"#include <hip/hip_runtime.h>\n{KERNELS}", *options)

    facts = r"(?s)Function Name: (\w+).*? VGPRs: (\d+).*?ScratchSize.*?: (\d+).*?LDS Size.*?: (\d+)"
    reported = {name: tuple(map(int, sizes)) for name, *sizes in re.findall(facts, said)}
    assert {k.symbol: (k.registers, k.local_bytes, k.shared_bytes) for k in kernels} == reported and len(reported) == 2


@pytest.mark.parametrize("options", ["", "-Xfatbin -compress-all"], ids=["plain", "compressed"])
def test_changed_kernels_come_with_their_resources(repo, options):
    require("nvcc")
    if options and not shutil.which("cuobjdump"):
        pytest.skip("needs cuobjdump")
    base, head = (KERNELS.replace("own[N]", f"own[N * {n}]").replace("SIZE", "64") + MAIN for n in (1, 2))

    code = compared(repo, {"k.cu": base}, {"k.cu": head}, f"nvcc -arch=sm_90 {options} k.cu -o bench")

    ((name, arch, old, new),) = [(k.name, k.arch, k.old, k.new) for k in code.kernels]
    assert (name, arch, code.same, code.unchanged) == ("ops::pick<64>(float*, int)", "sm_90", False, ("fill",))
    assert (old.local_bytes, new.local_bytes, new.shared_bytes) == (256, 512, 256) and "pick" in code.changed


LIBRARIES = {
    "used.cc": "int used(int n) { return n + 1; }\nint other(int n) { return n * 7; }",
    "unused.cc": "int unused() { return 1; }",
    "main.cc": "int used(int);\n" + MAIN.replace("{", "{ used(1);"),
    "tuning.json": "1",
}
BUILD = "for n in used unused; do c++ -g -shared $n.cc -o lib$n.so; done; c++ main.cc -L. -lused -Wl,-rpath=. -o bench"


@pytest.mark.parametrize(
    ("head", "command", "expected"),
    [
        ({"unused.cc": "int unused() { return 2; }"}, "./bench", MachineCode(same=True)),
        ({"used.cc": "#if FOR_ARM\nint arm;\n#endif\n" + LIBRARIES["used.cc"]}, "./bench", MachineCode(same=True)),
        (
            {"used.cc": LIBRARIES["used.cc"].replace("n + 1", "n * n + 2")},
            "./bench",
            MachineCode(False, changed=("used",)),
        ),
        ({"tuning.json": "2"}, "./bench", None),
        ({"note.h": "// compiled as it runs, for all that we know"}, "echo a: 1 ms", None),
    ],
)
def test_only_what_the_benchmark_loads_counts(repo, head, command, expected):
    require("c++", "objdump")
    assert compared(repo, LIBRARIES, head, BUILD, command) == expected


@pytest.mark.parametrize(
    "name",
    ["gemm", "void a::(anonymous namespace)::gemm<b<c>, (d)1>(float*)", "gemm(int) [clone .cold]", "gemm.part.0"],
)
def test_a_symbol_leads_to_its_name_in_the_source(name):
    assert bare_name(name) == "gemm"
