"""Which functions a change alters."""

import ast
import random
from textwrap import dedent

import pytest

from rules.changed.functions import changed_functions
from rules.changed.outline import outline

OPS = '''\
import triton
from helpers import pad

BLOCK = 64
WARPS = BLOCK // 16
UNUSED = 1

@triton.jit
def kernel(x, n):
    return x + n

def launch(x, fused=False):
    """Adds."""
    if fused:
        x = x * 2
    return kernel[(1,)](x, 3, num_warps=WARPS)

def padded(x):
    from backends.first import run
    for _ in range(2):
        x = run(x)
        x = pad(x)
    return x

class Layer:
    EPS = 1e-6

    def forward(self, x):
        def inner():
            return x + 1
        return inner() + self.EPS

default = padded
'''


def changed(repo, old, new):
    base, head = repo.commit(old), repo.commit(new)
    change = repo.change(base, head)
    return {each.id: each for each in changed_functions(change, change.files, lambda path: path.startswith("tests/"))}


def test_a_comprehensions_variable_is_no_constant(repo):
    source = "SIZES = [n * %d for n in (1, 2)]\ndef first():\n    return SIZES[0]\ndef half(n):\n    return n // 2\n"
    assert list(changed(repo, {"ops.py": source % 2}, {"ops.py": source % 4})) == ["ops.py::first"]


def edited(repo, old, new):
    assert old in OPS
    return {each.name: each for each in changed(repo, {"ops.py": OPS}, {"ops.py": OPS.replace(old, new)}).values()}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("x + n", "x - n", {"kernel"}),
        ("x + n", "(x+n)  # the sum", set()),
        ('"""Adds."""', '"""Adds three."""', set()),
        ("\n", "\r\n", set()),
        ("import triton", "\ufeffimport triton", set()),
        ("BLOCK = 64", "BLOCK = 128", {"launch"}),
        ("UNUSED = 1", "UNUSED = 2", set()),
        ("EPS = 1e-6", "EPS = 1e-5", {"Layer.forward"}),
        ("fused=False", "fused=True", {"launch"}),
        ("@triton.jit", "@triton.jit(debug=True)", {"kernel"}),
        ("from helpers", "from others", {"padded"}),
        ("backends.first", "backends.second", {"padded"}),
        ("from backends.first", "from .backends.first", {"padded"}),
        ("        x = pad(x)", "    x = pad(x)", {"padded"}),
        ("x + 1", "x + 2", {"Layer.forward"}),
        ("UNUSED = 1", "UNUSED = 1\ntriton.knobs.fast_math = True", {"<module>"}),
        ("default = padded", "default = padded\nif __name__ == '__main__':\n    print(1)", set()),
        ("default = padded", "default = launch", {"default"}),
    ],
)
def test_what_counts_as_a_change(repo, old, new, names):
    assert edited(repo, old, new).keys() == names


def test_kernels_and_their_launchers_are_told_from_other_code(repo):
    found = edited(repo, "x", "y")
    assert {name for name, each in found.items() if each.is_kernel} == {"kernel", "launch"}


def test_a_function_that_torch_compiles_is_a_kernel(repo):
    source = "import torch\n@torch.compile(fullgraph=True)\ndef fused(x): return x + 1\n"
    source += "@torch.compiler.disable\ndef plain(x): return x + 1\n"
    found = changed(repo, {"ops.py": source}, {"ops.py": source.replace("1", "2")})
    assert {each.name: each.is_kernel for each in found.values()} == {"fused": True, "plain": False}


def test_an_edit_inside_a_branch_is_reached_only_through_that_branch(repo):
    assert edited(repo, "x * 2", "x + x")["launch"].head.branches == ((15, 15),)
    assert edited(repo, "(x, 3,", "(x, 4,")["launch"].head.branches == ()


def test_a_rename_is_one_function_gone_and_one_new(repo):
    found = edited(repo, "def launch", "def start")
    assert {name: (bool(each.base), bool(each.head)) for name, each in found.items()} == {
        "launch": (True, False),
        "start": (False, True),
    }


def test_a_constant_reaches_the_files_that_import_it_and_no_namesake(repo):
    files = {
        "pkg/tuning.py": "TILE = 8\n",
        "pkg/by_name.py": "from .tuning import TILE\ndef f():\n    return TILE\ndef g():\n    return 1\n",
        "pkg/by_module.py": "from pkg import tuning\ndef f():\n    return tuning.TILE\n",
        "pkg/by_alias.py": "from pkg.tuning import TILE as SIZE\ndef f():\n    return SIZE\n",
        "pkg/computed.py": "from pkg.tuning import TILE\nAREA = TILE * TILE\ndef f():\n    return AREA\n",
        "pkg/namesake.py": "import pkg.tuning\nTILE = 3\ndef f():\n    return TILE\n",
        "tests/test_it.py": "from pkg.tuning import TILE\ndef test_it():\n    assert TILE\n",
    }
    found = changed(repo, files, {"pkg/tuning.py": "TILE = 16\n"})
    assert found.keys() == {f"pkg/{name}.py::f" for name in ("by_name", "by_module", "by_alias", "computed")}


def test_a_package_that_exports_another_implementation_has_changed(repo):
    files = {f"pkg/{name}.py": "import triton\ndef run(x):\n    return x\n" for name in ("fast", "slow")}
    exports = "import os\nfrom .{} import run\n"
    found = changed(
        repo, files | {"pkg/__init__.py": exports.format("fast")}, {"pkg/__init__.py": exports.format("slow")}
    )
    assert found.keys() == {"pkg/__init__.py::run"}


def test_what_runs_from_a_cache_is_reached_through_its_callers(repo):
    code = "from functools import cache\n@cache\ndef tile():\n    return {}\ndef run(x):\n    return x * tile()\n"
    (function,) = changed(repo, {"ops.py": code.format(1)}, {"ops.py": code.format(2)}).values()
    assert (6, 6) in function.head.lines


def test_cuda_functions_and_files_that_do_not_parse(repo):
    cuda = dedent("""
        #define TILE {}
        __global__ void add(float* x) {{ x[TILE] += 1; }}
        int count() {{ return {}; }}
        int same() {{ return 0; }}
    """)
    old = {"add.cu": cuda.format(8, 1), "broken.py": "@triton.jit\ndef f(:\n"}
    found = changed(repo, old, {"add.cu": cuda.format(16, 2), "broken.py": "@triton.jit\ndef g(:\n"})
    assert {name: (each.is_kernel, each.is_python) for name, each in found.items()} == {
        "add.cu::TILE": (False, False),
        "add.cu::add": (True, False),
        "add.cu::count": (False, False),
        "broken.py::<module>": (True, True),
    }


UNROLLED = """\
#include <a.h>
constexpr int DEPTH = 4;
__global__ __launch_bounds__(64)
__cluster_dims__(2)
void add(float* x)
{
/*
#elements is four
*/
#if 0
#pragma unroll 9
#elif defined(WIDE)
#pragma unroll /* tuned */ 4
#endif
#pragma omp parallel for \\
    num_threads(8)
#pragma unroll DEPTH
    for (int i = 0; i < 8; ++i) x[i] += 1;
    for (int i = 0; i < 8; ++i) x[i] *= 2;
#include "tail.inc"
}
int same() { return 0; }
"""


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("unroll DEPTH", "unroll 16384", True),
        ("#pragma unroll DEPTH\n", "", True),
        ("DEPTH = 4", "DEPTH = 2", True),
        ("+= 1;\n", "+= 1;\n#pragma unroll\n", True),
        ("__cluster_dims__(2)", "#ifdef CLUSTERS\n__cluster_dims__(2)\n#endif", True),
        ("/* tuned */ 4", "/* tuned */ 8", True),
        ("threads(8)", "threads(1)", True),
        ("tail.inc", "next.inc", True),
        ("x)\n{", "x) {", False),
        ("#elements is four", "#pragma unroll", False),
        ("defined(WIDE)", "defined WIDE", False),
        ("unroll 9", "unroll 7", False),
        ("#pragma unroll DEPTH", "  # pragma  unroll DEPTH  // measured", False),
        ("\n", "\r\n", False),
        ("<a.h>", "<b.h>", False),
    ],
)
def test_a_directive_is_part_of_its_function(repo, old, new, is_changed):
    found = changed(repo, {"add.cu": UNROLLED}, {"add.cu": UNROLLED.replace(old, new)})
    assert list(found) == ["add.cu::add"] * is_changed


def test_two_functions_have_the_same_outline_only_if_they_have_the_same_syntax_tree():
    chance = random.Random(0)
    simple = ["x = 1", "x += 1", "import a", "from a import b", "from c import b", "global p", "global q", "return x"]
    compound = [("if x", "else"), ("while x", "else"), ("with x",), ("try", "finally"), ("try", "except A", "else")]
    compound += [("try", "except A", "finally"), ("if x",), ("for x in y",)]

    def block(depth):
        for _ in range(chance.randint(1, 2)):
            if depth > 2 or chance.random() < 0.7:
                yield " " * depth + chance.choice(simple[: 2 if depth > 1 else None])
                continue
            for head in chance.choice(compound):
                yield " " * depth + head + ":"
                yield from block(depth + 1)

    trees = {}
    for _ in range(1500):
        source = "\n".join(["def f():", *block(1)])
        (function,) = outline("a.py", source.encode()).functions
        key, tree = tuple((line.conditions, line.code) for line in function.body), ast.dump(ast.parse(source))
        assert trees.setdefault(key, tree) == tree, source


def test_two_expressions_have_the_same_code_only_if_they_have_the_same_syntax_tree():
    chance = random.Random(0)
    atoms = ["a", "b", "1", "1.0", "True", "'a'", "b'a'", "None", "[]"]
    forms = ["({} + {})", "({} - {})", "f({}, {})", "f({}, k={})", "f({})({})", "[{}, {}]", "[[{}], {}]", "({} < {})"]
    forms += ["x[{}:{}]", "x[{}::{}]", "x[:{}:{}]", "{{{}: {}}}", "{{**f({}), **f({})}}", "(lambda a={}, *, b: {})"]

    def expression(depth):
        if depth > 1 or chance.random() < 0.3:
            return chance.choice(atoms[: 2 if depth > 1 else None])
        return chance.choice(forms).format(expression(depth + 1), expression(depth + 1))

    trees = {}
    for _ in range(1500):
        source = f"x = {expression(0)}"
        (line,) = outline("a.py", source.encode()).top_level
        assert trees.setdefault(line.code, tree := ast.dump(ast.parse(source))) == tree, source


CUDA = """\
#include "sizes.h"
#define SQUARE(x) ((x) * (x))
__device__ float f(float x)
{
  return x + 1;
}
__device__ int f(int x) { return x + 2; }
__global__ void kernel(float *x) {
  x[0] = 0;
  x[1] = SQUARE(
    x[TILE]);
}
"""


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        ("k.cu", "x + 1", "x + 3", {"k.cu::f": ((3, 6),)}),
        ("k.cu", "x + 2", "x + 3", {"k.cu::f": ((7, 7),)}),
        ("k.cu", "(x) * (x)", "(x) + (x)", {"k.cu::SQUARE": ((2, 2), (10, 11))}),
        ("sizes.h", "32", "64", {"k.cu::kernel": ((8, 12),)}),
    ],
)
def test_compiled_code_is_placed_by_the_edited_overload_and_by_what_uses_a_macro_or_constant(
    repo, path, old, new, found
):
    files = {"k.cu": CUDA, "sizes.h": "constexpr int TILE = 32;\n", "own.cu": "int g() { return TILE; }\n"}
    functions = changed(repo, files, {path: files[path].replace(old, new)})
    assert {name: each.head.lines for name, each in functions.items()} == found
