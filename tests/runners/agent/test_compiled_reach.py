"""Which lines of a real library are seen to run. Breakpoints alter their process, so each case has its own."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runners.agent.code import line_tables
from runners.agent.code.elf import DAMAGED, Elf
from runners.agent.code.lines import line_runs
from tests.support.tools import require

HOST = """\
#include <thread>
static inline float usual(float x) { return x * 3; }
static inline float rare(float x) { return x / 7; }
static inline void in_thread(float *x) { x[0] += 1; }
extern "C" float run(long n) {
  float x[99] = {1};
  for (long i = 1; i < n; i++) x[i] = n == 77 ? rare(x[i - 1]) : usual(x[i - 1]);
  if (n == 5) std::thread([&] { in_thread(x); }).join();
  return x[n - 1];
}
"""
DEVICE = """\
__device__ __forceinline__ float twice(float x) { return x * 2.5f; }
template <int N> __global__ void scale(float *x) { x[0] = N > 1 ? twice(x[1]) : 1; }
__global__ void other(float *x) { x[0] = 3; }
template __global__ void scale<1>(float *);
template __global__ void scale<2>(float *);
extern "C" int launch(float *x) { other<<<1, 1>>>(x); return cudaGetLastError(); }
"""
# It stands in for CUPTI, which needs a GPU.
CUPTI = """
static void (*callback)(void *, int, int, void *);
static int enabled;
int cuptiSubscribe(void **handle, void *function, void *own) { callback = function; return 0; }
int cuptiUnsubscribe(void *handle) { return enabled = 0; }
int cuptiGetCallbackName(int domain, int id, const char **name) { *name = "cuLaunchKernel"; return id != 307; }
int cuptiEnableCallback(int on, void *handle, int domain, int id) { enabled = on; return 0; }
void launch(const char *name) {
  struct { int site; const char *function; void *parameters, *result; const char *symbol; } data = {.symbol = name};
  if (enabled) callback(0, 1, 307, &data);
}
"""
WATCH = """
import ctypes, json, sys
from runners.agent.case.inside.reach import Tracer
path, lines, calls = json.loads(sys.argv[1])
tracer = Tracer([{"id": name, "path": path, "lines": [[at, at]], "branches": []} for name, at in lines.items()])
cupti = ctypes.CDLL("./libcupti.so") if path.endswith(".cu") else None
seen = []
with tracer.tracing():
    library = ctypes.CDLL("./built.so")
    for call in calls:
        eval(call)
        seen.append(sorted(tracer.reached()))
        tracer.seen = set()
eval(calls[0])
print(json.dumps([*seen, sorted(tracer.reached())]))
"""


def seen(folder, path, source, build, lines, *calls):
    """What each call reaches, and last, what is seen once tracing is over."""
    (tree := folder / "tree").mkdir()
    (tree / path).write_text(source)
    (tree / "cupti.c").write_text(CUPTI)
    env = {**os.environ, "HOME": str(folder), "CXX": shutil.which("c++"), "PYTHONPATH": str(Path(__file__).parents[3])}
    subprocess.run(line_tables.before_build() + build, shell=True, cwd=tree, env=env, check=True)
    command = [sys.executable, "-c", WATCH, json.dumps([path, lines, calls])]
    return json.loads(subprocess.run(command, cwd=tree, env=env, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.parametrize("flags", ["-O0", "-O3 -g0 -gdwarf-4 -gz"])
def test_an_inlined_function_is_seen_only_in_the_calls_that_run_it(tmp_path, flags):
    build = f"$CXX {flags} -shared -fPIC -pthread host.cpp -o built.so && strip built.so"
    calls = [f"library.run(ctypes.c_long({n}))" for n in (9, 77, 5, 1)]
    found = seen(tmp_path, "host.cpp", HOST, build, {"usual": 2, "rare": 3, "in_thread": 4}, *calls)
    assert found == [["usual"], ["rare"], ["in_thread", "usual"], [], []]


def test_a_device_function_is_seen_in_the_kernels_that_it_is_compiled_into(tmp_path):
    require("nvcc")
    build = f"nvcc -ccbin {shutil.which('gcc')} -O3 -shared -Xcompiler -fPIC k.cu -o built.so"
    build += " && cc -shared -fPIC cupti.c -o libcupti.so"
    calls = [
        f"cupti.launch(b'{name}')" for name in ("_Z5scaleILi2EEvPf", "_Z5scaleILi1EEvPf", "_Z5otherPf", "elsewhere")
    ]
    found = seen(
        tmp_path,
        "k.cu",
        DEVICE,
        build,
        {"twice": 1, "scale": 2, "other": 3, "launch": 6},
        *calls,
        "library.launch(None)",
    )
    assert found[:4] == [["scale", "twice"], ["scale"], ["other"], []]
    assert "launch" in found[4] and not found[5]


@pytest.mark.parametrize("version", [3, 5])
def test_line_tables_are_read_as_readelf_does_and_damage_is_noticed(tmp_path, version):
    (tmp_path / "host.cpp").write_text(HOST.replace("#include <thread>", "").replace("  if (n == 5)", "//"))
    subprocess.run(f"c++ -O2 -gdwarf-{version} -shared -fPIC host.cpp -o a.so", shell=True, cwd=tmp_path, check=True)
    listing = subprocess.run(["readelf", "-wL", "a.so"], cwd=tmp_path, capture_output=True, text=True).stdout
    expected = [(int(at, 16), int(line)) for line, at in re.findall(r"^host.cpp +(\d+) +(0x\w+).* x$", listing, re.M)]
    content = (tmp_path / "a.so").read_bytes()

    def rows(data):
        runs = line_runs(Elf(memoryview(data)), lambda name: name if name.endswith("host.cpp") else None)
        return [(address, line) for run in runs for address, _, line in run.rows]

    assert expected and rows(content) == expected
    table = next(each for each in Elf(memoryview(content)).sections if each.name == ".debug_line")
    chance = random.Random(version)
    for _ in range(300):
        damaged = bytearray(content)
        damaged[table.offset + chance.randrange(table.size)] = chance.randrange(256)
        with contextlib.suppress(*DAMAGED):
            rows(damaged)
