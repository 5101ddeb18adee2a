"""A change under review, and measurements with stated figures, for tests of the gate's judging."""

import math
from dataclasses import replace

from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.plan import Request, plan
from bot.gate.policy import parse_policy
from bot.gate.review import Subject
from bot.gate.shapes import label
from rules.claims.claim import Claim
from rules.git import Repository
from runners.card import Card
from runners.measurement import Accuracy, Interval, Measurement, Row

H100 = Card("NVIDIA H100 80GB HBM3", "sm_90")
B200 = Card("NVIDIA B200", "sm_100")
CPU = Card("Some Processor", "cpu")
CARDS = Cards((H100, CPU), complete=True)

POLICY = """\
benchmarks:
  softmax:
    paths: [kernels/softmax.py]
    case: bench/softmax.py
    shapes: [{rows: 512, cols: 4096}, {rows: 131, cols: 3001}]
    bounds: {rows: [1, 1024]}
    knobs: [WIDE]
    baselines: {cuDNN: cudnn_kernel}
  gemm:
    paths: [kernels/gemm.py]
    case: bench/gemm.py
    shapes: [{m: 64, dtype: bfloat16}, {m: 64, dtype: float32}]
"""
FILES = {
    "kernels/softmax.py": "TILE = 1\n",
    "kernels/gemm.py": "TILE = 1\n",
    "bench/softmax.py": "DTYPE = 'float16'\n",
    "bench/gemm.py": "",
}
SOFTMAX_EDIT = {"kernels/softmax.py": "TILE = 2\n"}
_usual = {}


def speed(ratio, **fields):
    return Claim(**{"id": "C-1", "kind": "speed", "text": "a claim", "ratio": ratio, **fields})


def reviewed(repo, *claims, edit=SOFTMAX_EDIT, policy=POLICY):
    """The usual edit is reviewed once for each policy, in the repository of the first test that asks."""
    if edit is not SOFTMAX_EDIT:
        return replace(_review(repo, edit, policy), claims=claims)
    if policy not in _usual:
        _usual[policy] = _review(repo, edit, policy)
    return replace(_usual[policy], claims=claims)


def _review(repo, edit, policy):
    subject = Subject(repo.commit(FILES), repo.commit(edit), "Tune")
    return gate.review(Repository(repo.path), subject, parse_policy(policy.encode(), "policy"))


def tasks_of(review, cards=CARDS, done=(), **request):
    return [task for job in plan(review, cards, Request(**request), done) for task in job.tasks]


def measured(task, *ratios, width=0.005, card=H100, **fields):
    """`ratios` go to the task's shapes in turn, and the last one to all that remain."""

    def around(ratio):
        return Interval(ratio, ratio * (1 - width), ratio * (1 + width))

    shapes = (*task.benchmark.shapes, *task.extra_shapes)
    ratios = [*ratios, *ratios[-1:] * len(shapes)]
    rows = tuple(
        Row(label(shape), shape, 1e-4, 1e-4 / ratio, "s", around(ratio), around(ratio), shape in task.extra_shapes)
        for shape, ratio in zip(shapes, ratios, strict=False)
    )
    listed = [row.speed.ratio for row in rows if not row.extra]
    geomean = around(math.prod(listed) ** (1 / len(listed))) if listed else None
    accuracy = tuple(Accuracy(row.shape, 1e-7, 1e-7, (True,) * len(task.claimed_tolerances)) for row in rows)
    return Measurement(task, card, **{"rows": rows, "geomean": geomean, "accuracy": accuracy, **fields})


def concluded(review, *ratios, **fields):
    return gate.conclude(review, [measured(task, *ratios, **fields) for task in tasks_of(review)], CARDS)


def statuses(outcome):
    return [judgement.claim.status for judgement in outcome.claims]


def kinds(outcome):
    return [(finding.kind, finding.severity) for finding in outcome.findings]
