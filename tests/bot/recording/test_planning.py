"""What is recorded, from whose files, and what follows where nothing is. No code is run."""

import pytest

from bot.gate import gate
from bot.gate.plan import MAX_TASKS, Request, carry_out
from bot.gate.policy import parse_policy
from bot.gate.review import Subject
from rules.git import Repository
from runners.measurement import Measurement, PassedOver
from tests.support.gate import CARDS, CPU, H100, tasks_of
from tests.support.recording import FAST, PROJECT, TEST

SOFTMAX, TESTS = "src/ops/softmax.py", "tests/test_softmax.py"
KERNEL = "import triton\n\n@triton.jit\ndef add(x):\n    return {}\n"


def reviewed(repo, base, head, policy="{}", description="Tidy", **subject):
    base, head = repo.commit(base), repo.commit(head)
    policy = parse_policy(policy.encode(), "policy")
    return gate.review(Repository(repo.path), Subject(base, head, description, **subject), policy)


def test_a_stacks_base_can_neither_add_a_test_nor_edit_one(repo):
    trusted = repo.commit(PROJECT)
    base = {"tests/test_added.py": TEST, TESTS: ""}
    review = reviewed(repo, base, {SOFTMAX: FAST}, trusted=trusted)
    (task,) = tasks_of(review)
    assert task.recording.barred == ("tests/test_added.py",)
    assert task.harness == {TESTS: repo.git("rev-parse", f"{trusted}:{TESTS}")}
    (covered,) = gate.conclude(review, [Measurement(task, CPU)], CARDS).coverage
    assert covered.reason == "no trusted test or script calls it"
    assert [(task.recording.barred, task.harness) for task in tasks_of(review, supplied=True)] == [((), {})]


def test_a_changes_own_test_runs_only_when_it_is_asked_for(repo):
    review = reviewed(repo, PROJECT | {"tests/test_gone.py": TEST}, {SOFTMAX: FAST, TESTS: TEST + "# more\n"})
    assert [(task.supplied_by_pr, [*task.harness]) for task in tasks_of(review)] == [(False, [TESTS])]
    assert [(task.supplied_by_pr, [*task.harness]) for task in tasks_of(review, supplied=True)] == [(True, [])]


@pytest.mark.parametrize(
    ("head", "policy"),
    [
        ({SOFTMAX: FAST}, "recording: {enabled: false}"),
        ({SOFTMAX: FAST}, "recording: {folders: [empty]}"),
        ({SOFTMAX: PROJECT[SOFTMAX] + "# A comment.\n"}, "{}"),
        ({TESTS: TEST.replace("33", "65")}, "{}"),
    ],
)
def test_nothing_is_recorded(repo, head, policy):
    assert tasks_of(reviewed(repo, PROJECT, head, policy)) == []


@pytest.mark.parametrize(
    ("policy", "cause", "neutral", "reason"),
    [
        ("{}", None, True, "no test or script calls it"),
        ("unreached: hold", None, False, "no test or script calls it"),
        ("{}", "several-gpus", True, f"`{TESTS}` needs several GPUs"),
        ("recording: {enabled: false}", None, True, "no benchmark reaches it, and recording is off"),
    ],
)
def test_a_kernel_that_nothing_reached_never_passes(repo, policy, cause, neutral, reason):
    review = reviewed(repo, PROJECT | {"add.py": KERNEL.format(1)}, {"add.py": KERNEL.format(2)}, policy)
    passed_over = (PassedOver(TESTS, cause, "", ("add.py::add",)),) if cause else ()
    outcome = gate.conclude(review, [Measurement(t, H100, passed_over=passed_over) for t in tasks_of(review)], CARDS)
    assert (outcome.verdict, outcome.neutral) == ("pending", neutral)
    assert f"`add` was not measured: {reason}." in outcome.next_step


def test_a_name_that_is_given_to_another_kernel_never_passes(repo):
    both = KERNEL.format(1) + KERNEL.format(2).replace("add", "other")
    review = reviewed(repo, PROJECT | {"add.py": both + "run = add\n"}, {"add.py": both + "run = other\n"})
    assert tasks_of(review) == []
    assert "`run` was not measured: the name now stands for other code" in gate.conclude(review, [], CARDS).next_step


TILE, TABLE = "struct Tile { float x[4]; };\n", "__version__ = '1'\nTILES = {64: 4}\n"


@pytest.mark.parametrize(
    ("head", "description", "kinds"),
    [
        ({"tile.cuh": TILE.replace("Tile", "alignas(16) Tile")}, "perf: align tiles", ["intent"]),
        ({"tile.cuh": '#pragma GCC optimize("O3")\n' + TILE}, "perf: raise the level", ["intent"]),
        ({"table.py": TABLE.replace("4}", "8}")}, "perf: wider tiles", ["intent"]),
        ({"tile.cuh": "// Faster.\n" + TILE, "table.py": TABLE.replace("'1'", "'2'")}, "perf: explain the tile", []),
        ({"notes.md": "Done."}, "Reword a note\n\nNo performance impact expected.", []),
        ({"notes.md": "Done."}, "docs: record the port\n\nIts outputs are bit-identical.", []),
        (
            {"table.py": TABLE.replace("4}", "8}")},
            "docs: record the port\n\nIts outputs are bit-identical.",
            ["accuracy"],
        ),
    ],
)
def test_what_a_description_says_counts_wherever_code_is_edited(repo, head, description, kinds):
    review = reviewed(repo, {"tile.cuh": TILE, "table.py": TABLE}, head, description=description)
    assert [claim.kind for claim in review.claims] == kinds


def test_more_tasks_than_one_run_takes_are_all_carried_out_once(repo):
    names = [f"b{number}" for number in range(MAX_TASKS + 3)]
    listed = ", ".join(
        f"{name}: {{paths: [table.txt], command: echo, format: google-benchmark, device: cpu}}" for name in names
    )
    review = reviewed(repo, PROJECT, {SOFTMAX: FAST, "table.txt": "1"}, f"benchmarks: {{{listed}}}")
    runs = []

    def run(job):
        runs.append([task.name for task in job.tasks])
        return [Measurement(task, CPU) for task in job.tasks]

    carry_out(review, CARDS, Request(), run)
    assert runs == [names[:MAX_TASKS], [*names[MAX_TASKS:], "recorded-calls"]]
