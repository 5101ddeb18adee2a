"""Which build a recording gets where the policy has none."""

import pytest

from bot.gate import gate, recording
from bot.gate.policy import Policy
from bot.gate.review import Subject
from rules.git import Repository

KERNEL = "__global__ void fill(float *x) { x[0] = 1; }\n"
SETUP = "setup(ext_modules=[CUDAExtension('ops', ['k.cu'])])\n"
LOAD = "from torch.utils.cpp_extension import load\nops = load('ops', ['%s'])\n"
WRAPPER = "def fill(x):\n    return x + 1\n"
MANY = {f"csrc/{number}.cu": "" for number in range(20)}
IN_PLACE = "python setup.py build_ext --inplace"


def found(repo, files, edited):
    base = repo.commit({"tests/test_it.py": "def test(): pass\n", "ops.py": WRAPPER, **files})
    head = repo.commit({edited: {"ops.py": WRAPPER, **files}[edited].replace("1", "2")})
    entry = gate.review(Repository(repo.path), Subject(base, head), Policy()).suite.trusted.get(recording.NAME)
    return entry and entry.due and entry.comparison.recording.found_build


@pytest.mark.parametrize(
    ("files", "edited", "build"),
    [
        ({"setup.py": SETUP, "csrc/k.cu": KERNEL, **MANY}, "csrc/k.cu", IN_PLACE),
        ({"setup.py": SETUP, "a b/setup.py": SETUP, "a b/k.cu": KERNEL}, "a b/k.cu", f"(cd './a b' && {IN_PLACE})"),
        ({"setup.py": SETUP, "csrc/k.cu": KERNEL}, "ops.py", IN_PLACE),
        ({"setup.py": SETUP, **MANY}, "ops.py", None),
        ({"setup.py": "setup()", "k.cu": KERNEL}, "k.cu", None),
    ],
)
def test_the_nearest_setup_py_builds_and_a_large_one_only_for_its_own_code(repo, files, edited, build):
    assert found(repo, files, edited) == build


def test_only_the_module_that_loads_the_changed_file_is_imported(repo):
    package = {"src/pkg/__init__.py": "", "src/pkg/jit.py": LOAD % "k.cu", "src/pkg/other.py": LOAD % "other.cu"}
    build = found(repo, {**package, "src/pkg/k.cu": KERNEL}, "src/pkg/k.cu")
    assert "pkg.jit" in build and "pkg.other" not in build


@pytest.mark.parametrize(("header", "is_built"), [("csrc/k.cuh", True), ("pkg/k.cuh", True), ("other/k.cuh", False)])
def test_a_header_is_built_by_a_module_that_lies_above_it_or_names_its_folder(repo, header, is_built):
    assert bool(found(repo, {"pkg/jit.py": LOAD % "../csrc/all.cu", header: KERNEL}, header)) == is_built
