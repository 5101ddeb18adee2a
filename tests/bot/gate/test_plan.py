import pytest

from bot.gate.cards import Cards
from bot.gate.plan import Request, plan
from rules.claims.claim import Claim, Knob
from rules.errors import InputError
from runners.job import MAX_EXTRA_SHAPES, Arm, Goal
from runners.measurement import Measurement, Problem
from tests.support.gate import B200, CARDS, CPU, H100, concluded, measured, reviewed, speed, statuses, tasks_of

COMMAND_POLICY = """\
benchmarks:
  softmax: {paths: [kernels/**], command: "python ./bench/gemm.py kernels/softmax.py", format: google-benchmark}
"""


def test_only_benchmarks_whose_paths_changed_are_due(repo):
    (task,) = tasks_of(reviewed(repo))
    assert (task.name, task.old, task.new, task.goals) == ("softmax", Arm("base"), Arm("head"), (Goal(0.98, "each"),))


def test_an_ignored_path_still_makes_its_benchmark_due(repo):
    assert len(tasks_of(reviewed(repo, policy=COMMAND_POLICY + "ignore: [kernels/**]"))) == 1


def test_claims_on_one_experiment_share_one_run(repo):
    identical = Claim("C-2", "accuracy", "bit-identical", asserts="identical")
    claims = speed(2.0, hardware=("H100",)), speed(2.0, id="C-3", hardware=("sm_90",)), identical
    (job,) = plan(reviewed(repo, *claims), CARDS, Request())
    (task,) = job.tasks
    assert (job.card, task.exact) == (H100.name, True)
    assert {goal.over for goal in task.goals} == {"geomean", "each"}


def test_each_named_card_gets_a_job(repo):
    review = reviewed(repo, speed(2.0, hardware=("H100", "B200", "MI300X")))
    assert [job.card for job in plan(review, Cards((H100, B200), True), Request())] == [H100.name, B200.name]


def test_a_knob_and_another_implementation_are_run_beside_the_regression_check(repo):
    knob = speed(2.0, against="knob", knob=Knob("WIDE", None, "1"))
    other = speed(2.0, id="C-2", against="other", baseline="cudnn 9")
    arms = [(task.old, task.new) for task in tasks_of(reviewed(repo, knob, other))]
    assert len(arms) == 3
    assert (Arm("head"), Arm("head", env={"WIDE": "1"})) in arms
    assert (Arm("base", "cudnn_kernel"), Arm("head")) in arms


def test_a_description_cannot_ask_for_endless_shapes(repo):
    claims = [speed(2.0, id=f"C-{rows}", shape="x", sizes=(rows, 4096)) for rows in range(1, 100)]
    (task,) = tasks_of(reviewed(repo, *claims))
    assert len(task.extra_shapes) == MAX_EXTRA_SHAPES


def test_nothing_is_measured_twice_unless_asked(repo):
    review = reviewed(repo, speed(2.0))
    done = [measured(*tasks_of(review), 1.74)]
    assert tasks_of(review, done=done) == []
    assert [task.attempt for task in tasks_of(review, done=done, again=True)] == [2]


def test_a_runners_failure_is_no_result(repo):
    review = reviewed(repo)
    failed = Measurement(*tasks_of(review), None, problems=(Problem("runner-failed", None, "unreachable"),))
    assert len(tasks_of(review, done=[failed])) == 1


def test_without_a_gpu_a_cuda_benchmark_is_not_sent(repo):
    assert tasks_of(reviewed(repo), Cards((CPU,), complete=True)) == []


@pytest.mark.parametrize(("changed", "sent"), [("kernels/gemm.cpp", 1), ("kernels/gemm.cu", 0)])
def test_without_a_gpu_a_command_that_names_no_device_runs_unless_gpu_source_changed(repo, changed, sent):
    review = reviewed(repo, edit={changed: ""}, policy=COMMAND_POLICY)
    assert len(tasks_of(review, Cards((CPU,), complete=True))) == sent


def test_a_kernel_that_lives_in_its_case_file_is_not_taken_for_measured(repo):
    policy = "benchmarks: {softmax: {paths: [kernels/**], case: kernels/softmax.py}}"
    review = reviewed(repo, speed(2.0), policy=policy)
    outcome = concluded(review, 1.0)
    assert (outcome.verdict, outcome.neutral, statuses(outcome)) == ("pending", False, ["unverifiable"])
    assert "--supplied" in outcome.next_step
    assert [task.harness for task in tasks_of(review, supplied=True)] == [{}]


@pytest.mark.parametrize(
    ("asked", "error"), [({"benchmarks": ("sofmax",)}, "softmax, gemm"), ({"card": "B200"}, "H100")]
)
def test_a_request_for_what_is_not_there_lists_what_is(repo, asked, error):
    with pytest.raises(InputError, match=error):
        tasks_of(reviewed(repo), **asked)


def test_an_edited_case_file_comes_from_the_trusted_branch(repo):
    review = reviewed(repo, edit={"kernels/softmax.py": "TILE = 2\n", "bench/softmax.py": "LENIENT = 1\n"})
    (task,) = tasks_of(review)
    assert task.harness == {"bench/softmax.py": repo.git("rev-parse", "HEAD~:bench/softmax.py")}
    assert [finding.kind for finding in review.findings] == ["benchmark-edited"]


def test_other_files_of_a_benchmark_folder_are_trusted_too_but_get_no_note(repo):
    review = reviewed(repo, edit={"kernels/softmax.py": "TILE = 2\n", "bench/gemm.py": "LENIENT = 1\n"})
    (task,) = tasks_of(review)
    assert (list(task.harness), review.findings) == (["bench/gemm.py", "bench/softmax.py"], ())


def test_a_commands_script_is_trusted_but_the_kernel_that_it_names_is_not(repo):
    (task,) = tasks_of(reviewed(repo, policy=COMMAND_POLICY))
    assert list(task.harness) == ["bench/gemm.py"]


def test_a_test_files_name_stays_one_word(repo):
    claim = Claim("C-1", "fix", "fails without the change", asserts="test")
    review = reviewed(repo, claim, edit={"tests/a b;$(id).py": ""}, policy="fixes: {test: 'pytest {tests}'}")
    assert [task.command for task in tasks_of(review)] == ["pytest './tests/a b;$(id).py'"]
