"""Existing benchmarks and trials, as real jobs on the local runner."""

import shutil
import venv

import pytest
from pytest import approx

from runners.backends.settings import RunnerSettings
from runners.benchmark import Benchmark
from runners.job import Arm, Comparison, Goal, Trial
from tests.support.jobs import Jobs, require_bubblewrap
from tests.support.outputs import CUTLASS, LOG_PATTERN, google
from tests.support.tools import ROOT

PATTERN = {"format": "pattern", "pattern": LOG_PATTERN}


def comparison(command, options=None, **settings):
    settings = (PATTERN if "format" not in settings else {}) | {"processes": 3} | settings
    return Comparison("bench", Benchmark(paths=("**",), command=command, device="cpu", **settings), **(options or {}))


def on_head(head, base="echo 'a n=1: 2 ms'"):
    return f"if grep -q head side; then {head}; else {base}; fi"


def problems(measurement):
    return [(problem.kind, problem.side) for problem in measurement.problems]


@pytest.fixture
def run(repo):
    require_bubblewrap()

    def run(*tasks, base=None, head=None):
        jobs = Jobs(repo, repo.commit({"side": "base", **(base or {})}), repo.commit({"side": "head", **(head or {})}))
        return jobs.run_all(RunnerSettings(), tasks)

    return run


def test_a_built_benchmark_is_compared_row_by_row(run):
    def report(small, large, unit):
        return google(
            *({"name": f"BM_add/n:{n}", "real_time": t, "time_unit": unit} for n, t in ((8, small), (64, large)))
        )

    task = comparison("cat built.json", build="cp report.json built.json", format="google-benchmark")
    (measured,) = run(task, base={"report.json": report(2, 8, "ms")}, head={"report.json": report(1000, 1e3, "us")})
    assert problems(measured) == []
    assert [(row.shape, row.speed.ratio) for row in measured.rows] == [({"n": 8}, approx(2)), ({"n": 64}, approx(8))]
    assert measured.geomean.low < measured.geomean.ratio == approx(4)
    assert measured.rows[0].old_samples == approx((2e-3,) * 3)


def test_a_name_that_is_no_text_is_not_laid_to_the_runner(run):
    task = comparison("cat report.json", format="google-benchmark", deterministic=True)
    (measured,) = run(task, base={"report.json": google({"name": "é\ud800", "real_time": 1})})
    assert (problems(measured), measured.rows[0].name) == ([], "é?")


def test_rates_knobs_and_flags(run):
    script = {"bench.sh": 'echo "a n=1: $((100 + ${FAST:-0} + 10 * $#)) GB/s" >&2'}
    knob = {"old": Arm("head"), "new": Arm("head", env={"FAST": "50"})}
    flag = {"old": Arm("head"), "new": Arm("head", flags=("--mode=a b; exit 1",))}
    measured = run(comparison("sh bench.sh", knob), comparison("sh bench.sh\n", flag), base=script)
    assert [(m.rows[0].new, m.geomean.ratio) for m in measured] == [approx((150, 1.5)), approx((110, 1.1))]


def test_processes_alternate_after_a_warm_up_and_go_on_only_while_a_goal_is_unclear(run):
    clock = 'if [ -e warm ]; then echo "a n=1: $(date +%s.%N) s"; else touch warm; echo "a n=1: 1 s"; fi'
    clear, unclear = run(*(comparison(clock, {"goals": (Goal(t, "geomean"),)}, processes=2) for t in (2, 1)))
    (row,) = unclear.rows
    assert (len(clear.rows[0].new_samples), len(row.new_samples)) == (2, 16)
    rounds = [sorted(pair) for pair in zip(row.old_samples, row.new_samples, strict=True)]
    moments = [moment for pair in rounds for moment in pair]
    assert moments == sorted(moments)
    assert moments[0] > 1


def test_deterministic_figures_are_compared_exactly(run):
    counts = on_head("echo 'regs n=1: 99 x'; echo 'spills n=1: 0 x'", "echo 'regs n=1: 100 x'; echo 'spills n=1: 3 x'")
    exact = {"deterministic": True, "better": "lower"}
    steady, changing = run(comparison(counts, **exact), comparison(on_head('echo "a n=1: 1$(date +%N) ms"'), **exact))
    assert [(row.joint.low, row.joint.high) for row in steady.rows] == [(100 / 99, 100 / 99), (4, 4)]
    assert (problems(changing), changing.rows) == ([("bad-output", "new")], ())


def test_each_failure_is_clear_and_the_other_benchmarks_still_report(run):
    failing = {
        "echo last words; kill -SEGV $$": ("crash", "status 139"),
        "echo last words: CUDA out of memory >&2; exit 1": ("out-of-memory", "ran out of memory"),
        "echo last words; echo 'a n=1: 1 ms'; echo Verification failed": ("crash", "says `Verification failed`"),
        "printf 'last words \\377\\0'": ("bad-output", "no pattern results"),
        "echo last words; echo 'a n=1: 0 ms'": ("bad-output", "cannot be compared"),
        "echo last words; echo 'a n=1: 9 GB/s'": ("missing-rows", "another unit"),
    }
    *broken, unbuilt, sound = run(
        *(comparison(on_head(command)) for command in failing),
        comparison("true", build="grep base side"),
        comparison(on_head("echo 'a n=1: 1 ms'")),
    )
    for measured, (kind, words) in zip(broken, failing.values(), strict=True):
        problem = measured.problems[0]
        assert (problem.kind, problem.side, measured.rows, measured.geomean) == (kind, "new", (), None)
        assert words in problem.message
        assert "last words" in problem.log
    assert problems(unbuilt) == [("build-failed", "new")]
    assert sound.geomean.ratio == approx(2)


def test_a_failure_is_not_hidden_by_a_pipe_or_by_a_later_command(run):
    bench = {"bench.sh": "echo 'a n=1: 2 ms'; grep -q base side || exit 3"}
    commands = ["sh bench.sh | tee log", "sh bench.sh | cat > log && cat log", "for n in 1 2; do sh bench.sh; :; done"]
    for measured in run(*(comparison(command, deterministic=True) for command in commands), base=bench):
        assert (problems(measured), measured.rows) == ([("crash", "new")], ())
        assert "status 3" in measured.problems[0].message


def test_a_program_that_is_cut_off_and_a_part_that_always_fails_are_no_failures(run):
    endless = "python -Sc \"while True: print('a n=1: 2 ms')\""
    commands = ["yes 'a n=1: 2 ms' | head -3 > log && cat log", f"{endless} | head -1", f"{endless} 2>&1 | grep -m1 a"]
    commands += ["rm absent; absent | cat; printf '%s\\n' 'a n=1: 2 ms' # a comment"]
    measured = run(*(comparison(command, deterministic=True) for command in commands))
    assert [(problems(each), len(each.rows)) for each in measured] == [([], 1)] * len(commands)


def test_what_one_side_leaves_unclear_the_other_settles_or_it_is_reported(run):
    # The base's rows, the head's, the ratios, and the problems.
    table = [
        ('add,"1,900"', 'add,"0,950"', {"name=add": 2}, []),
        ('add,"1,900"', "add,950", {"name=add": 2}, []),
        ("a,1\nb,3\nmean,2", "a,1\nb,3\nmean,8", {"name=a": 1, "name=b": 1, "name=mean": 0.25}, []),
        ("a,1\nb,3\nmean,2", "a,1\nb,1\nmean,1", {"name=a": 1, "name=b": 3}, []),
        ("a,1\n\na,2\n\na,3", "a,1\n\na,2\n\na,6", {"name=a #1": 1, "name=a #2": 1, "name=a #3": 0.5}, []),
        ("a,1\n\na,1.02", "a,2\n\na,2.04", {"name=a": 0.5}, []),
        ("a,1\nb,7,3", "a,1\nb,7,9", {"name=a": 1}, [("bad-output", None)]),
    ]
    settings = {"format": "csv", "column": "ms", "deterministic": True}
    tasks = [comparison(f"echo name,ms; cat rows{index}", **settings) for index in range(len(table))]
    base, head = ({f"rows{index}": case[side] for index, case in enumerate(table)} for side in (0, 1))
    for measured, (_, new, ratios, found) in zip(run(*tasks, base=base, head=head), table, strict=True):
        assert {row.name: row.speed.ratio for row in measured.rows} == approx(ratios), new
        assert problems(measured) == found, new


def test_a_check_runs_on_both_trees_and_a_wrong_head_is_not_timed(run):
    def gtest(*failing):
        return (
            "echo '[==========] 2 tests'; " + "".join(f"echo '[  FAILED  ] Op.{name}'; " for name in failing) + "exit 1"
        )

    checks = {
        "test -e built": ("passed", "passed", []),
        "grep base side | cat\ntrue": ("passed", "failed", [("wrong-result", "new")]),
        "grep head side": ("failed", "passed", [("wrong-result", "old")]),
        gtest("add"): ("failed", "failed", [("wrong-result", "old"), ("wrong-result", "new")]),
        on_head(gtest("add", "mul"), gtest("add")): (
            "failed",
            "failed",
            [("wrong-result", "old"), ("wrong-result", "new")],
        ),
        on_head("echo 'No tests were found!!!'", "true"): ("passed", "broken", [("crash", "new")]),
    }
    settings = {"build": "touch built", "deterministic": True}
    measured = run(*(comparison("echo 'a n=1: 2 ms'", check=check, **settings) for check in checks))

    assert [(m.old_run.outcome, m.new_run.outcome, problems(m)) for m in measured] == list(checks.values())
    assert [len(m.rows) for m in measured] == [1, 0, 1, 1, 0, 1]
    shared, worse = ([problem.shape for problem in m.problems] for m in measured[3:5])
    assert shared[0] == shared[1] and worse[0] != worse[1] and "`Op.mul`" in measured[4].problems[1].message


def test_a_benchmark_that_checks_itself(run):
    commands = ("echo 'a n=1: 2 ms'", on_head("echo 'a n=1: 1 ms'; exit 1"))
    sound, wrong = run(*(comparison(command, check="self", deterministic=True) for command in commands))
    assert (sound.new_run.outcome, problems(sound)) == ("passed", [])
    assert (wrong.new_run, problems(wrong)) == (None, [("wrong-result", "new")])


def test_a_hang_is_ended(run):
    (measured,) = run(comparison("echo started; sleep 600", timeout=2))
    assert (measured.rows, [problem.kind for problem in measured.problems]) == ((), ["timeout", "timeout"])


def test_lost_and_failed_rows_are_told_and_leave_no_geomean(run):
    wrong = CUTLASS.replace("sgemm_a,passed", "sgemm_a,incorrect")
    lost, failed = run(
        comparison(on_head("echo 'a n=1: 1 ms'", "echo 'a n=1: 2 ms'; echo 'a n=2: 4 ms'")),
        comparison("cat profile", format="cutlass"),
        base={"profile": CUTLASS},
        head={"profile": wrong},
    )
    assert (problems(lost), len(lost.rows), lost.geomean) == ([("missing-rows", "new")], 1, None)
    assert "`a n=2`" in lost.problems[0].message
    assert [(p.kind, p.side, p.shape["row"][:7]) for p in failed.problems] == [
        ("wrong-result", "new", "sgemm_a"),
        ("wrong-result", "old", "sgemm_b"),
        ("wrong-result", "new", "sgemm_b"),
    ]


def test_only_a_plain_file_that_this_process_wrote_is_read(run):
    settings = {"format": "csv", "column": "ms", "output": "out/*.csv"}
    write = "printf 'n,ms\\n1,2\\n' >"
    fresh, stale, linked = run(
        comparison(f"{write} out/a.csv", **settings),
        comparison(on_head("true", f"{write} out/a.csv"), **settings),
        comparison(on_head(f"{write} b; ln -s ../b out/a.csv", f"{write} out/a.csv"), **settings),
        base={"out/a.csv": "n,ms\n1,0.1\n", "out/keep": ""},
    )
    assert (fresh.rows[0].name, fresh.rows[0].new) == ("n=1", approx(2e-3))
    assert problems(stale) == problems(linked) == [("bad-output", "new")]


def test_each_arm_imports_its_own_tree(run):
    bench = {"bench/run.py": "import idna; print(f'a n=1: {idna.MS} ms')"}
    task = comparison("python bench/run.py", processes=2)
    (measured,) = run(task, base=bench | {"src/idna.py": "MS = 3"}, head={"src/idna.py": "MS = 1"})
    assert measured.geomean.ratio == approx(3)


def test_trials_run_on_both_trees(run, repo):
    check = "import unittest, fixed\nclass T(unittest.TestCase):\n    def test_it(self): assert fixed.OK\n"
    harness = {"test_fix.py": repo.git("rev-parse", f"{repo.commit({'test_fix.py': check})}:test_fix.py")}
    fix, build, unbuilt = run(
        Trial("fix", "test", "python -m unittest test_fix", harness=harness),
        Trial("build", "build", "grep head side"),
        Trial("unbuilt", "test", "true", build="grep head side"),
        base={"test_fix.py": None, "src/fixed.py": "OK = False"},
        head={"src/fixed.py": "OK = True"},
    )
    outcomes = [(trial.old_run.outcome, trial.new_run.outcome) for trial in (fix, build, unbuilt)]
    assert outcomes == [("failed", "passed"), ("failed", "passed"), ("broken", "passed")]
    assert fix.old_run.failed_tests == ("test_it (test_fix.T.test_it)",)


@pytest.mark.parametrize("init", [True, False], ids=["package", "folder"])
def test_a_repositorys_own_bot_rules_and_runners_outrank_an_installed_kernelgate(repo, tmp_path, init):
    require_bubblewrap()
    venv.create(tmp_path / "venv", symlinks=True)
    for name in ("bot", "rules", "runners"):
        shutil.copytree(ROOT / name, next(tmp_path.glob("venv/lib/*/site-packages")) / name)
    files = {"bot/a.py": "MS = 1", "src/rules/b.py": "MS = 2", "bench/runners/c.py": "MS = 3"}
    files |= {path[:-4] + "__init__.py": "" for path in files if init}
    files["bench/run.py"] = (
        "import bot.a, rules.b; from runners import c; print('a n=1:', bot.a.MS + rules.b.MS + c.MS, 'ms')"
    )
    jobs = Jobs(repo, repo.commit(files), repo.commit({"bot/a.py": "MS = 7"}))
    task = comparison("python bench/run.py", build="python -m bot.a", deterministic=True)

    measured, ours = jobs.run_all(
        RunnerSettings(python=str(tmp_path / "venv/bin/python")),
        [task, Trial("ours", "build", "python -c 'import runners'")],
    )

    assert (problems(measured), measured.geomean.ratio) == ([], approx(0.5))
    assert "No module named 'runners'" in ours.new_run.log
