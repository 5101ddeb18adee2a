"""From a change to compiled code to its verdict, with real compilers. The benchmarks print what the code tells them."""

import pytest

from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.plan import Request, plan
from bot.gate.policy import parse_policy
from bot.gate.review import Subject
from bot.report import markdown, text
from rules.git import Repository
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.run import run_job
from tests.support.gate import kinds, statuses
from tests.support.jobs import require_bubblewrap
from tests.support.tools import require

POLICY = """\
benchmarks:
  ops:
    paths: [src/**]
    build: cc bench.c src/ops.c -o bench && cc tests/ops.c src/ops.c -o verify
    command: ./bench
    format: pattern
    pattern: '(?P<value>\\d+) (?P<unit>ms)'
    device: cpu
    processes: 2
"""
CHECKED = POLICY + "    check: ./verify\n"
OPS = "int cost(void) { return 8; }\nint twice(int n) { return 2 * n; }\nint spare(void) { return 1; }\n"
FAST = OPS.replace("return 8", "return 4")
FILES = {
    "src/ops.c": OPS,
    "src/arm.cu": "__global__ void add(float* x) { x[0] += 1; }\n",
    "bench.c": '#include <stdio.h>\nint cost(void);\nint main(void) { printf("%d ms\\n", cost()); }\n',
    "tests/ops.c": "int cost(void), twice(int);\nint main(void) { return !cost() || twice(3) != 6; }\n",
}


def reviewed(repo, base, head, description, policy):
    subject = Subject(base, head, f"Change\n\n{description}")
    return gate.review(Repository(repo.path), subject, parse_policy(policy.encode(), "policy"))


def judged(repo, edit, description, policy=CHECKED, files=FILES):
    require_bubblewrap()
    require("cc", "objdump")
    review = reviewed(repo, repo.commit(files), repo.commit(edit), description, policy)
    pool = Pool({"here": RunnerSettings(gpus=())}, attended=False)
    cards = Cards.of(pool)
    done = [each for job in plan(review, cards, Request()) for each in run_job(job, repo.path / ".git", pool)]
    return gate.conclude(review, done, cards)


def coverage(outcome):
    return {each.name: (each.timed, each.checked) for each in outcome.coverage}


def test_a_checked_gain_is_approved_and_coverage_has_what_was_seen_to_run(repo):
    edit = FAST.replace("2 * n", "n * 4 / 2 + n % 1 + (n < 0)").replace("return 1", "return 7")
    outcome = judged(repo, {"src/ops.c": edit}, "It is 2x faster. The output matches the reference.")
    assert (outcome.verdict, outcome.approve, statuses(outcome)) == ("pass", True, ["reproduced"] * 2)
    assert coverage(outcome) == {"cost": (True, True), "twice": (False, True), "spare": (False, False)}


def test_a_gain_that_nothing_checks_passes_without_approval(repo):
    outcome = judged(repo, {"src/ops.c": FAST}, "It is 2x faster.", POLICY)
    assert (outcome.verdict, outcome.approve, statuses(outcome)) == ("pass", False, ["reproduced"])
    assert "results of `ops` were not checked" in outcome.next_step


def test_a_broken_kernel_is_blocked_by_the_trusted_test_though_the_change_edits_that(repo):
    edit = {"src/ops.c": FAST.replace("2 * n", "n"), "tests/ops.c": "int main(void) { return 0; }\n"}
    outcome = judged(repo, edit, "It is 2x faster.")
    assert outcome.verdict == "blocked" and ("wrong-result", "blocking") in kinds(outcome)


def test_a_benchmark_with_the_same_machine_code_neither_confirms_nor_refutes(repo):
    edit = {"src/arm.cu": FILES["src/arm.cu"].replace("+= 1", "+= 1.f * 1")}
    outcome = judged(repo, edit, "It is 2x faster. The output matches the reference.")
    assert (outcome.verdict, outcome.neutral, statuses(outcome)) == ("pending", True, ["unverifiable"] * 2)
    assert [finding.kind for finding in outcome.unmeasured] == ["not-reached"]
    assert "same machine code" in outcome.claims[0].reason and coverage(outcome) == {"add": (False, False)}


def test_the_report_shows_a_changed_kernels_resources(repo):
    require("nvcc")
    kernel = (
        "__global__ void pad(float* x) { __shared__ float s[N]; s[threadIdx.x] = *x; __syncthreads(); *x = s[3]; }\n"
    )
    main = '__global__ void fill(float* x) { *x = 1; }\n#include <cstdio>\nint main() { puts("2 ms"); }\n'
    base, head = ({"src/k.cu": kernel.replace("N", size) + main} for size in ("64", "96"))
    policy = POLICY.replace(POLICY.split("build: ")[1].split("\n")[0], "nvcc -arch=sm_90 -nodlink src/k.cu -o bench")

    outcome = judged(repo, head, "Pad it.", policy, base)

    assert "machine code differs" in outcome.coverage[0].reason
    code = outcome.measurements[0].machine_code
    assert ([kernel.name for kernel in code.kernels], code.same, code.unchanged) == (["pad(float*)"], False, ("fill",))
    for report in (text.render(outcome), markdown.render(outcome)):
        assert "256 → 384" in report and "sm_90" in report.replace("\\", "")


@pytest.mark.parametrize(
    ("paths", "due"),
    [("lib/sub/src/*.c", True), ("lib/*/src/**", True), ("**/*.cu", True), ("lib/other/**", False), ("src/**", False)],
)
def test_a_submodules_bump_makes_due_what_lies_inside_it(repo, paths, due):
    def pinned(sha):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{sha * 40},lib/sub")
        repo.git("commit", "-qm", "Pin")
        return repo.git("rev-parse", "HEAD")

    review = reviewed(repo, pinned("a"), pinned("b"), "Bump.", POLICY.replace("src/**", f"'{paths}'"))
    assert review.suite.trusted["ops"].due is due
