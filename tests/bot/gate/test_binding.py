"""A claim is judged on the rows that it speaks of, and is not refuted where that is unsure."""

from dataclasses import replace

import pytest

from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.policy import parse_policy
from bot.gate.review import Subject
from bot.report import markdown
from rules.claims.read import read
from rules.git import Repository
from runners.card import Card
from runners.measurement import Accuracy, Interval, Measurement, Memory, Problem, Row
from tests.support.gate import CARDS, H100, statuses, tasks_of
from tests.support.repos import Repo

COMMAND = "benchmarks:\n  ops: {paths: [ops.cfg], command: ./bench, format: csv, column: time_ms}\n"
OPS = """\
import triton

@triton.jit
def softmax_kernel(x):
    return x + 1

@triton.jit
def rms_norm_kernel(x):
    return x + 1
"""
MIB = 1 << 20


def around(ratio):
    return Interval(ratio, ratio * 0.995, ratio * 1.005)


def row(name, ratio, shape=None, **fields):
    return Row(name, shape or {}, 100, 100 / ratio, "µs", around(ratio), around(ratio), **fields)


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    """Of a change under a command benchmark, and of changes to one kernel and to two."""
    repo = Repo(tmp_path_factory.mktemp("binding"))

    def review(edit, policy=b""):
        base = repo.commit({"ops.cfg": "1", "ops.py": OPS, "tests/test_ops.py": "import ops\n"})
        return gate.review(Repository(repo.path), Subject(base, repo.commit(edit), ""), parse_policy(policy, "policy"))

    edits = {count: review({"ops.py": OPS.replace("x + 1", "1 + x", count)}) for count in (1, 2)}
    return {"command": review({"ops.cfg": "2"}, COMMAND.encode()), **edits}


def judged(review, description, rows, card=H100, cards=CARDS):
    review = replace(review, change=replace(review.change, description=description), claims=read(description))
    checks = tuple(Accuracy(each.shape, 0, 0, reached=each.reached) for each in rows)
    done = [Measurement(task, card, tuple(rows), accuracy=checks) for task in tasks_of(review, cards)]
    return gate.conclude(review, done, cards)


def by_command(reviews, description, ratios):
    return judged(reviews["command"], description, [row(name, ratio) for name, ratio in ratios.items()])


def call(ratio, kernel="softmax", stage="forward", sizes="64×512", dtype="fp32", branch=True, **fields):
    shape = {"call": kernel, "pass": stage, "sizes": sizes, "dtype": dtype}
    name = f"{kernel} {stage}, {sizes} {dtype}"
    reached = {f"ops.py::{kernel}_kernel": branch}
    return row(name, ratio, {"recorded call": name, **shape}, reached=reached, **fields)


def by_recording(reviews, description, *rows, edited=1, **options):
    return judged(reviews[edited], description, rows, **options)


TYPES = {"q4_0": 1, "q8_0": 1, "f16": 1, "nvfp4": 2, "mxfp4": 1}
MATRICES = {f"MUL_MAT(type=q4_0,m=4096,n={n},k=14336)": ratio for n, ratio in ((1, 2), (512, 1))}
PASSES = {"norm_fwd": 1, "norm_bwd": 2}


@pytest.mark.parametrize(
    ("description", "ratios", "expected"),
    [
        ("Rework\n\nSoftmax is 2x faster.", {"softmax": 1, "matmul": 5}, "refuted"),
        ("Rework\n\nSoftmax is 2x faster.", {"BM_Softmax/1024": 2, "BM_Matmul/1024": 1}, "reproduced"),
        ("Rework\n\nSoftmax is 2x faster.", {"softmax": 2, "log_softmax": 1}, "reproduced"),
        ("Rework\n\nLog softmax is 2x faster.", {"softmax": 5, "log_softmax": 1}, "refuted"),
        ("Rework\n\nSoftmax is 2x faster.", {"gemm": 2, "rmsnorm": 2}, "unverifiable"),
        ("Rework\n\nSoftmax is 2x faster.", {"M=64": 2, "M=128": 2}, "reproduced"),
        ("Rework\n\nGEMM is 2x faster.", {"matmul": 2, "softmax": 1}, "reproduced"),
        (
            "Rework\n\nSoftmax is 2x faster, while matmul is 5x faster.",
            {"softmax": 2, "matmul": 2},
            "reproduced refuted",
        ),
        ("Rework\n\nThe mean speedup is 2x.", {"mean": 1, "sum": 4}, "reproduced"),
        ("Add a softmax path\n\nIt is 2x faster.", {"add": 1, "softmax": 2}, "reproduced"),
        ("Vectorize the nvfp4 dot product\n\nIt is 1.9x faster.", TYPES, "reproduced"),
        ("Vectorize the dot product\n\nQ4_0 is 1.9x faster.", TYPES, "refuted"),
        ("Vectorize q8_0\n\nIt is 1.9x faster.", TYPES, "unverifiable"),
        ("Vectorize the dot product\n\nIt is 1.9x faster.", TYPES, "unverifiable"),
        ("Vectorize the dot product\n\nIt is 4x faster.", TYPES, "refuted"),
        ("Vectorize the dot product\n\nThe geomean speedup is 1.9x.", TYPES, "refuted"),
        ("Rework\n\nIt is 2x faster.", {"small": 2, "large": 1}, "refuted"),
        ("Rework softmax\n\nNo performance regression.", {"softmax": 1, "matmul": 0.5}, "refuted"),
        ("Rework\n\nThe backward pass is 2x faster.", PASSES, "reproduced"),
        ("Rework\n\nThe forward pass is 2x faster.", PASSES, "refuted"),
        ("Rework the backward pass\n\nIt is 2x faster.", PASSES, "reproduced"),
        ("Rework\n\nThe backward pass is 2x faster.", {"norm_fwd": 2}, "unverifiable"),
        ("Rework\n\nThe backward pass is 2x faster.", {"norm": 1}, "unverifiable"),
        ("Rework\n\n1.9x faster at n=1.", MATRICES, "reproduced"),
        ("Rework\n\n1.9x faster at n=512.", MATRICES, "refuted"),
        ("Rework\n\n1.9x faster at n=4096.", MATRICES, "unverifiable"),
        ("Rework\n\n1.9x faster at 4096x1x14336.", MATRICES, "reproduced"),
        ("Rework\n\n1.9x faster at 4096x14336.", MATRICES, "unverifiable"),
        ("Rework\n\n1.9x faster at M=64.", {"gemm_M64_N128": 2, "gemm_M128_N64": 1}, "reproduced"),
        ("perf: optimize softmax", {"softmax": 1, "matmul": 5}, "unverifiable"),
    ],
)
def test_a_claim_is_judged_on_the_rows_that_it_names(reviews, description, ratios, expected):
    assert statuses(by_command(reviews, description, ratios)) == expected.split()


@pytest.mark.parametrize(
    ("sentence", "rows", "expected"),
    [
        ("It is 2x faster.", [call(1), call(2, sizes="4096×512")], "reproduced"),
        ("It is 2x faster.", [call(1), call(1.5, sizes="4096×512")], "refuted"),
        ("It is 2x faster.", [call(1, branch=False)], "unverifiable"),
        ("It is 2x faster.", [call(1), replace(call(2, sizes="8×8"), reached={})], "refuted"),
        ("It is 2x faster at 64x512.", [call(1), call(2, sizes="4096×512")], "refuted"),
        ("It is 2x faster at 128x128.", [call(1)], "unverifiable"),
        ("It is 2x faster at M=64, N=512.", [call(1)], "unverifiable"),
        ("It is 2x faster at H=64.", [call(1), call(2, sizes="64×4096")], "unverifiable"),
        ("It is 2x faster at H=4096.", [call(1), call(2, sizes="64×4096")], "reproduced"),
        ("It is 2x faster at B=8.", [call(1), call(2, sizes="8×512")], "reproduced"),
        ("It is 2x faster in bf16.", [call(2), call(1, dtype="bf16")], "refuted"),
        ("It is 2x faster in fp8.", [call(1)], "unverifiable"),
        ("The backward pass is 2x faster.", [call(2), call(1, stage="backward")], "refuted"),
        ("The backward pass is 2x faster.", [call(1)], "unverifiable"),
        (
            "The forward pass is 2x faster, and the backward pass is 3x faster.",
            [call(2), call(3, stage="backward")],
            "reproduced reproduced",
        ),
        ("No performance regression.", [call(2), call(0.8, sizes="8×8")], "refuted"),
    ],
)
def test_recorded_calls_refute_only_what_they_surely_measure(reviews, sentence, rows, expected):
    assert statuses(by_recording(reviews, f"Rework\n\n{sentence}", *rows)) == expected.split()


@pytest.mark.parametrize(
    ("sentence", "rows", "expected"),
    [
        ("Softmax is 2x faster.", [call(1), call(5, "rms_norm")], "refuted"),
        ("RMSNorm is 2x faster.", [call(2)], "unverifiable"),
        ("It is 2x faster.", [call(1)], "unverifiable"),
    ],
)
def test_of_two_changed_kernels_one_does_not_answer_for_the_other(reviews, sentence, rows, expected):
    assert statuses(by_recording(reviews, f"Rework\n\n{sentence}", *rows, edited=2)) == [expected]


@pytest.mark.parametrize(
    ("memory", "expected"),
    [(Memory(200 * MIB, 100 * MIB), "reproduced"), (Memory(200 * MIB, 190 * MIB), "refuted"), (None, "unverifiable")],
)
def test_a_memory_claim_is_judged_by_the_peaks_and_not_by_speed(reviews, memory, expected):
    outcome = by_recording(reviews, "Rework\n\nIt uses 50% less peak memory.", call(3, memory=memory))
    assert [(j.claim.kind, j.claim.status) for j in outcome.claims] == [("memory", expected)]


@pytest.mark.parametrize(("ratio", "expected"), [(1.3, "reproduced"), (1.0, "unverifiable"), (0.7, "unverifiable")])
def test_an_intent_is_reproduced_by_a_clear_gain_and_never_refuted(reviews, ratio, expected):
    outcome = by_recording(reviews, "perf: optimize softmax", call(ratio))
    assert [(j.claim.kind, j.claim.status) for j in outcome.claims] == [("intent", expected)]


@pytest.mark.parametrize(
    ("sentence", "gpu", "host", "expected"),
    [
        ("Launch overhead is 2x lower.", 1, 2, "reproduced"),
        ("Launch overhead is 2x lower.", 2, 1, "refuted"),
        ("GPU time is 2x lower.", 1, 2, "refuted"),
        ("It is 2x faster.", 1, 2, "reproduced"),
        ("It is 2x faster.", 2, 1, "reproduced"),
    ],
)
def test_a_claim_is_judged_by_the_clock_that_it_names(reviews, sentence, gpu, host, expected):
    timed = call(gpu, host=around(host), host_times=(300, 300 / host))
    assert statuses(by_recording(reviews, f"Rework\n\n{sentence}", timed)) == [expected]


@pytest.mark.parametrize(
    ("description", "expected"),
    [("perf: tile softmax\n\nTested on an RTX 4090.", "reproduced"), ("perf: tile softmax for A100", "unverifiable")],
)
def test_only_its_own_sentence_confines_an_intent_to_a_gpu(reviews, description, expected):
    outcome = by_recording(reviews, description, call(1.3), cards=Cards((H100,), complete=True))
    assert statuses(outcome) == [expected]


def test_a_noisy_host_clock_keeps_a_claim_open_and_does_not_hide_the_gpu_time(reviews):
    timed = call(0.9, host=Interval(1.1, 0.5, 2.4), host_times=(300, 270))
    (judgement,) = by_recording(reviews, "Rework\n\nIt is 2x faster.", timed).claims
    assert (judgement.claim.status, judgement.measured.ratio) == ("inconclusive", 0.9)


@pytest.mark.parametrize(
    ("named", "ratio", "expected"),
    [("H100", 2, "reproduced"), ("H100", 1, "unverifiable"), ("A100", 2, "unverifiable"), ("H200", 1, "refuted")],
)
def test_a_gpu_of_the_same_architecture_can_reproduce_and_cannot_refute(reviews, named, ratio, expected):
    here = Card("NVIDIA H200", "sm_90")
    description = f"Rework\n\nIt is 2x faster on {named}."
    outcome = by_recording(reviews, description, call(ratio), card=here, cards=Cards((here,), complete=True))
    assert statuses(outcome) == [expected]
    assert ("architecture" in outcome.claims[0].reason) == (named == "H100")


def test_added_host_time_has_a_reproducer_beside_its_line_for_the_description(reviews):
    program = "import ops\n" + "x = 1\n" * 50 + f"assert quick({'x, ' * 200})"
    slower = call(1, host=around(0.5), host_times=(300, 600), reproducers={"host": program})
    (finding,) = by_recording(reviews, "Tidy up", slower).findings
    assert finding.kind == "host-regression" and program in markdown.render_finding(finding)
    assert finding.paste[0].startswith("Slowdown: ")


@pytest.mark.parametrize("kind", ["disturbed", "timeout", "runner-failed"])
def test_recorded_calls_that_stop_after_the_timing_do_not_pass_until_a_run_finishes(reviews, kind):
    review = reviews[1]
    (whole,) = by_recording(reviews, "", call(1)).measurements
    stopped = replace(whole, problems=(Problem(kind, None, "it stopped"),))
    outcome = gate.conclude(review, [stopped], CARDS)
    assert (outcome.verdict, outcome.neutral) == ("pending", True) and "it stopped" in outcome.next_step
    assert gate.conclude(review, [stopped, whole], CARDS).verdict == "pass"
