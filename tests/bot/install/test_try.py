"""`init --try`, with real compilers and build tools."""

from pathlib import Path

import pytest
import typer

from bot.cli.init import init
from bot.gate.policy import POLICY_PATH, parse_policy
from bot.install.builds import recipe
from bot.install.checkout import Checkout
from bot.install.discover import recognise, unread_script
from bot.install.measured import covering_globs
from rules.errors import InputError
from tests.support.jobs import require_bubblewrap
from tests.support.tools import require

BENCH = """#include <stdio.h>
#include <time.h>
#include "scale.h"
int main(void) {
    clock();
    for (int n = 64; n <= 128; n *= 2) printf("size %4d | time %.3f ms | %.1f GB/s\\n", n, scale(n) / 128, 9.5);
}
"""
CMAKE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(fast C)
option(FAST_BUILD_TESTS "Build the tests" OFF)
enable_testing()
add_subdirectory(lib)
if(FAST_BUILD_TESTS)
  add_subdirectory(tests)
endif()
""",
    "lib/CMakeLists.txt": "add_library(fast scale.c)\ntarget_include_directories(fast PUBLIC .)\n",
    "lib/scale.h": "double scale(double x);\n",
    "lib/scale.c": '#include "scale.h"\ndouble scale(double x) { return 2 * x; }\n',
    "lib/arm/scale.c": "#error not for this machine\n",
    "tests/CMakeLists.txt": """set(NAME scale-perf)
add_executable(${NAME} ${NAME}.c)
target_link_libraries(${NAME} fast)
set_target_properties(${NAME} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/out)
add_executable(test-scale test-scale.c)
target_link_libraries(test-scale fast)
add_test(NAME scaling COMMAND $<TARGET_FILE:test-scale>)
""",
    "tests/scale-perf.c": BENCH,
    "tests/test-scale.c": '#include "scale.h"\nint main(void) { return scale(2) != 4; }\n',
}
SCRIPT = "import time, ops\nif __name__ == '__main__':\n    time.perf_counter()\n    {}\n"


def benchmarks(repo):
    return parse_policy((repo.path / POLICY_PATH).read_bytes(), "policy").benchmarks


def test_it_builds_reads_and_checks_a_cmake_benchmark(repo, capfd):
    require_bubblewrap()
    require("cmake", "make", "cc")
    repo.commit(CMAKE)

    init(repo.path, try_them=True)

    (scale,) = benchmarks(repo).values()
    assert (scale.command, scale.device, scale.paths) == ("build/out/scale-perf", "cpu", ("lib/scale.c", "lib/scale.h"))
    assert "-DFAST_BUILD_TESTS=ON" in scale.build and scale.build.endswith("--target scale-perf test-scale")
    assert scale.check.endswith("-R '^(scaling)$'") and scale.files == ("tests/scale-perf.c", "tests/test-scale.c")
    said = capfd.readouterr().err
    assert "size=64   1 ms" in said and "size=128  2 ms" in said and "works, and its results are checked" in said
    assert repo.git("status", "--porcelain") == "?? .github/"


def test_it_keeps_what_works_and_then_tries_the_policy_as_it_is_edited(repo, capfd):
    require_bubblewrap()
    scripts = {"good": "print('add: 1.5 ms\\nmul: 2.5 ms')", "silent": "pass", "failing": "print('a: 1 ms'); exit(3)"}
    repo.commit({"ops.py": "", **{f"bench_{name}.py": SCRIPT.format(code) for name, code in scripts.items()}})

    init(repo.path, try_them=True)
    said = capfd.readouterr().err
    assert list(benchmarks(repo)) == ["good"]
    assert "printed no figure" in said and "status 3" in said and "nothing checks its results" in said

    policy = repo.path / POLICY_PATH
    edited = policy.read_text().replace("format: pattern\n", "format: pattern\n    rows: mul\n    check: 'false'\n", 1)
    policy.write_text(edited)
    with pytest.raises(typer.Exit) as ending:
        init(repo.path, try_them=True)
    said = capfd.readouterr().err
    assert (ending.value.exit_code, policy.read_text()) == (1, edited)
    assert "mul  2.5 ms" in said and "add  " not in said and "its check does not pass" in said

    with pytest.raises(InputError, match="add `--try`"):
        init(repo.path, add=Path("bench_silent.py"))
    (repo.path / "bench_silent.py").write_text(SCRIPT.format("print('op,time_us\\nadd,3.5')"))
    init(repo.path, add=Path("bench_silent.py"), try_them=True)
    assert (benchmarks(repo)["silent"].format, benchmarks(repo)["silent"].column) == ("csv", "time_us")


def test_a_program_that_holds_its_kernel_and_checks_itself(repo):
    kernel = '#include "common.h"\n__global__ void k() {}\nint main() { validate_result(out); benchmark_kernel(k); }'
    files = {"dev/gelu.cu": kernel, "dev/common.h": "float benchmark_kernel();", "dev/Makefile": "gelu: gelu.cu\n"}
    repo.commit(files | {"Makefile": "all: train\n"})
    assert unread_script(Checkout(repo.path), "dev/gelu.cu").settings == {
        "paths": ["dev/gelu.cu"],
        "build": "make -C dev gelu",
        "command": "dev/gelu",
        "check": "self",
        "files": ["dev/common.h"],
        "device": "cuda",
    }


def test_a_makefile_gives_the_program_its_sources_and_its_test(repo):
    rules = "speed: bench.o \\\n  dot.o\n\t$(CC) $^ -o $@\ntest_dot: test_dot.c dot.o\n\t$(CC) $^ -o $@\n"
    repo.commit({"Makefile": rules, "bench.c": "", "dot.c": "", "test_dot.c": ""})
    made = recipe(Checkout(repo.path), "bench.c")
    assert (made.build, made.program, made.check) == ("make speed test_dot", "./speed", "./test_dot")
    assert (made.inputs, made.tests) == (("dot.c",), ("test_dot.c",))


def test_a_python_benchmark_gets_its_extensions_build_and_its_tests(repo):
    files = {"setup.py": "setup(ext_modules=[])", "tests/test_rope.py": "", "tests/test_norm.py": "", "ops.py": ""}
    repo.commit(files | {"bench/test_rope_perf.py": "import ops\ndef test_speed(benchmark): ..."})
    settings = recognise(Checkout(repo.path), "bench/test_rope_perf.py").settings
    assert settings["build"] == "python setup.py build_ext --inplace"
    assert settings["check"] == "python -m pytest tests/test_rope.py"


def test_paths_cover_what_was_compiled_and_leave_other_back_ends_out(repo):
    used = [*(f"src/cpu/{n}.c" for n in range(6)), "src/core.c", "src/core.h"]
    repo.commit(dict.fromkeys([*used, "src/cpu/arm.c", *(f"src/gpu/{n}.cu" for n in range(20))], ""))
    assert covering_globs(Checkout(repo.path), [*used, "build/made.h"]) == ["src/*.{c,h}", "src/cpu/**"]
