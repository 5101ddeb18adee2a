"""Whatever the base gets right, the head must get right. One repository has a function for each variation."""

from operator import itemgetter

import pytest

from tests.support.cases import measure
from tests.support.recording import fails_on_the_head_alone, kinds, rebench_plainly, rows

STABLE = "e = np.exp(x - x.max(axis=1, keepdims=True))\n    return e / e.sum(axis=1, keepdims=True)"
# The base, the head, the kind of finding, and what its message says.
BROKEN = {
    "assumed_layout": (
        "return x * 2",
        "return np.lib.stride_tricks.as_strided(x, x.shape, (x.shape[1] * 4, 4)) * 2",
        "wrong-result",
        "with padded rows",
    ),
    "underflow": (
        STABLE,
        STABLE.replace("x.max(axis=1, keepdims=True)", "x.max().clip(0)"),
        "wrong-result",
        "far below zero",
    ),
    "lost_tail": (
        "return x + 1",
        "y, n = np.zeros_like(x), x.shape[1] // 8 * 8\n    y[:, :n] = x[:, :n] + 1\n    return y",
        "wrong-result",
        "with a ragged size",
    ),
    "half_precision": (
        "return np.tanh(x)",
        "return np.tanh(x.astype('f2')).astype('f4')",
        "changed-result",
        "rounding explains",
    ),
}
# Each changes bits, or what the base is wrong about.
HARMLESS = {
    "reordered": ("return (x * 3).sum(axis=0)", "return 3 * np.cumsum(x[::-1], axis=0)[-1]"),
    "layout_fixed": (BROKEN["assumed_layout"][1], BROKEN["assumed_layout"][0]),
    "overflow_fixed": ("e = np.exp(x)\n    return e / e.sum(axis=1, keepdims=True)", STABLE),
    "unwritten_tail": (
        "y = np.empty((2, *x.shape), x.dtype)\n    y[0] = x\n    return y",
        "return np.stack([x, x * 0])",
    ),
}


def project(bodies):
    library = "import numpy as np\n" + "".join(f"def {name}(x):\n    {body}\n" for name, body in bodies.items())
    tests = "".join(f"def test_{name}():\n    ops.{name}(np.random.randn(24, 64).astype('f4'))\n" for name in bodies)
    return {"ops.py": library, "test_ops.py": f"import numpy as np\nimport ops\n{tests}"}


def changed(repo, table):
    base, head = (project({name: row[side] for name, row in table.items()}) for side in (0, 1))
    return rebench_plainly(repo, base, head)


@pytest.mark.parametrize(
    ("names", "is_crowded"), [(("assumed_layout", "underflow"), True), (("lost_tail", "half_precision"), False)]
)
def test_what_the_head_has_lost_is_shown_with_a_reproducer_even_where_timing_runs_out_of_memory(
    repo, names, is_crowded
):
    # Only a timed call runs without garbage collection.
    crowd = "import gc\n    if not gc.isenabled(): raise MemoryError\n    " * is_crowded
    answer = changed(repo, {name: [crowd + body for body in BROKEN[name][:2]] for name in names})
    assert (("out-of-memory", "warning") in kinds(answer)) == is_crowded
    for name in names:
        (finding,) = [
            each for each in answer["findings"] if f"`{name}, " in each["message"] and each["kind"].endswith("-result")
        ]
        assert finding["kind"] == BROKEN[name][2]
        assert finding["severity"] == ("blocking" if finding["kind"] == "wrong-result" else "warning")
        assert BROKEN[name][3] in finding["message"]
        assert fails_on_the_head_alone(repo, finding["paste"])


def test_reordered_arithmetic_and_real_fixes_are_no_findings(repo):
    answer = changed(repo, HARMLESS)
    assert not {kind for kind, _ in kinds(answer)} - {"memory-regression"}
    assert [each["checked"] for each in answer["coverage"]] == [True] * len(HARMLESS)


def test_a_case_file_is_varied_too(repo):
    (problem,) = measure(repo, "def run(x): return 1 - 2 / (np.exp(x) ** 2 + 1) + 0 * np.exp(x)").problems
    assert (problem.kind, problem.shape) == ("wrong-result", {"n": 4096, "with": "large values"})
    assert fails_on_the_head_alone(repo, problem.reproducer.splitlines())


def test_more_memory_withholds_approval_and_a_memory_claim_is_judged(repo):
    lean, wasteful = "return x + 1", "return np.stack([x + 1] * 6)[0].copy()"
    # As on a busy machine, the first calls stall. The row must grow all the same, or the waste is too small to tell.
    stall = "import time; time.sleep(0.02 if next(CALLS) < 2 else x.size * 1e-8)\n    "
    # What only a first call allocates must not fail the reproducer on the base.
    stall += "if 'TABLE' not in globals(): globals()['TABLE'] = np.empty(1 << 25)\n    "
    base, head = (project({"shift": stall + body}) for body in (lean, wasteful))
    for side in (base, head):
        side["ops.py"] += "import itertools\nCALLS = itertools.count()\n"
    answer = rebench_plainly(repo, base, head, "Uses 2x less peak memory")
    (growth,) = [each for each in answer["findings"] if each["kind"] == "memory-regression"]
    assert growth["severity"] == "warning" and fails_on_the_head_alone(repo, growth["paste"])
    assert [(claim["kind"], claim["status"]) for claim in answer["claims"]] == [("memory", "refuted")]


def test_a_call_that_only_writes_into_its_input_is_varied_and_so_is_a_second_arrays_size(repo):
    base = "def double(x):\n    x *= 2\ndef product(a, b):\n    y = a @ b\n    return y\n"
    head = base.replace("x *=", "x.reshape(-1)[:] *=").replace("return", "y[:, b.shape[1] // 8 * 8 :] = 0\n    return")
    test = """
    import ops
    from numpy.random import randn
    def test_double(): ops.double(randn(24, 64))
    def test_product(): ops.product(randn(24, 64), randn(64, 32))
    """
    answer = rebench_plainly(repo, {"ops.py": base, "test_ops.py": test}, {"ops.py": head})
    told = " ".join(each["message"] for each in answer["findings"] if each["kind"] == "wrong-result")
    assert "`double, 24×64 fp64` with padded rows" in told
    assert "`product, 24×64 fp64, 25 for 32` with a ragged size" in told


OPTIONS = """
from types import SimpleNamespace

def scan(x, assume_sorted=False, reverse=False):
    if assume_sorted:
        return SimpleNamespace(sums=x[:, 0])
    if reverse:
        return SimpleNamespace(sums=x[::-1].cumsum(0)[::-1])
    return SimpleNamespace(sums=x.cumsum(0))

class Loss:
    def __init__(self, reduction="mean"):
        self.reduction = reduction

    def __call__(self, x):
        if self.reduction in ("sum", "mean"):
            return (x * x).sum(axis=0) / (len(x) if self.reduction == "mean" else 1)
        return x * x
"""


def test_strings_and_flags_that_no_test_uses_are_tried_but_no_promise_and_a_claimed_shape_is_run(repo):
    test = """
    import numpy as np, ops
    def test_loss(): ops.Loss()(np.random.randn(24, 64).astype('f4'))
    def test_scan(): ops.scan(np.random.randn(24, 64).astype('f4'))
    """
    head = OPTIONS.replace("else 1", "else 2").replace("(0)[::-1]", "(0)").replace("x[:, 0]", "x.min(1)")
    answer = rebench_plainly(repo, {"ops.py": OPTIONS, "test_ops.py": test}, {"ops.py": head}, "1000x faster at 300x40")
    found = sorted((each for each in answer["findings"] if each["kind"] == "changed-result"), key=itemgetter("message"))
    for finding, option in zip(found, ("reduction=sum", "reverse=True"), strict=True):
        assert option in finding["message"]
        assert fails_on_the_head_alone(repo, finding["paste"])
    assert "Loss, 300×40 fp32" in [row["name"] for row in rows(answer)]


def test_a_store_past_the_end_blocks_though_every_output_is_right(repo):
    masked = "y = np.zeros_like(x)\n    y[...] = x\n    return y"
    # It spills only into a guard band, which is a base of the array. Elsewhere it would corrupt the heap.
    spill = "if y.base is not None: np.lib.stride_tricks.as_strided(y, (y.size + -y.size % 256,), (4,))[y.size :] = 0"
    unmasked = masked.replace("return", f"{spill}\n    return")
    trimmed = "y = np.empty(x.size + 64, x.dtype)\n    y.resize(x.shape, refcheck=False)\n    y[...] = x\n    return y"
    table = {"lost_mask": (masked, unmasked), "never_masked": (unmasked, f"{unmasked} * 1"), "trims": (masked, trimmed)}
    answer = changed(repo, table)
    (finding,) = [each for each in answer["findings"] if each["severity"] == "blocking"]
    assert finding["kind"] == "memory-error" and "`lost_mask, " in finding["message"]
    assert "writes past the end of the array of shape (" in finding["message"] and "`ops.py:3`" in finding["message"]
    assert fails_on_the_head_alone(repo, finding["paste"])


def test_a_stale_buffer_blocks_and_memory_that_another_variation_spoilt_only_holds(repo):
    # As if a stray store, on an input that neither side is meant for, hit a value that only the head keeps there.
    stray = "if len(x) == 1: globals()['SPOILT'] = np.nan\n    "
    head = stray + "return x + (globals().get('SPOILT', 1) if len(x) > 1 else 1)"
    stale = "return np.multiply(x, 2, out=globals().setdefault(len(x), np.empty_like(x))).sum(0)"
    answer = changed(repo, {"shift": (stray + "return x + 1", head), "total": ("return (x * 2).sum(0)", stale)})
    told = {each["kind"]: each["message"] for each in answer["findings"] if each["kind"] != "memory-regression"}
    assert told.keys() == {"disturbed", "wrong-result"}
    assert "`shift, " in told["disturbed"] and "`total, " in told["wrong-result"]


def test_one_failure_under_several_callers_is_one_finding(repo):
    callers = {"inner": "return x + 1", "outer": "return inner(x) * 2"}
    answer = rebench_plainly(repo, project(callers), project(callers | {"inner": "return x + STEP"}))
    assert sorted(kinds(answer)) == [("test-failed", "blocking"), ("wrong-result", "blocking")]


def test_a_failure_on_an_untested_option_holds_and_so_does_an_added_branch_that_one_call_of_many_takes(repo):
    base = """
    import numpy as np
    def square(x): return x * x
    def pad(x, mode="zeros"): return np.pad(x, 1, "reflect" if mode == "reflect" else "constant")
    def loss(x, mode="mean"):
        if mode == "none":
            return square(x)
        return square(x).mean(axis=1)
    def shift(x, n):
        return x + n
    """
    head = base.replace("def square(x)", "def square(x, unused)")
    head = head.replace("square(x).mean(axis=1)", "{'mean': np.mean}[mode](square(x, 1), axis=1)")
    head = head.replace("return x + n", "if n == 11:\n            return x - n\n        return x + n")
    test = """
    import numpy as np, ops
    def test_loss(): ops.loss(np.random.randn(24, 64))
    def test_shift():
        for n in range(5, 13): ops.shift(np.random.randn(9, 8), n)
    """
    answer = rebench_plainly(repo, {"ops.py": base, "test_ops.py": test}, {"ops.py": head})
    # There is none for `reflect`, which is another function's value.
    found = [each for each in answer["findings"] if each["kind"].endswith("-result")]
    assert (answer["verdict"], [each["kind"] for each in found]) == ("pending", ["changed-result"] * 2)
    option, branch = sorted(each["message"] for each in found)[::-1]
    assert "mode=none" in option and "`shift, " in branch


def test_an_output_buffer_keeps_its_layout_while_the_inputs_do_not(repo):
    case = """
    import numpy as np
    from kernel import run as custom_kernel

    def generate_input(seed, n):
        return np.random.default_rng(seed).standard_normal((n, 8), dtype=np.float32), np.empty((n, 8), np.float32)

    def ref_kernel(data):
        return np.tanh(data[0].astype(np.float64))
    """
    strided = "def run(data): return np.tanh(data[0], out=data[1])"
    flat = "def run(data):\n    np.tanh(data[0].reshape(-1), out=data[1].reshape(-1))\n    return data[1]"
    measurement = measure(repo, flat, old=strided, case=case, shapes=({"n": 64},))
    assert not measurement.problems and {"padded rows", "transposed inputs"} <= set(measurement.variations)
