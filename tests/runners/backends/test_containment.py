"""What a job can and cannot do, tried on files and listeners that the tests set up."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from runners.agent import devices, sandbox
from runners.agent.errors import Fault
from runners.agent.settings import Limits
from runners.backends import dispatch
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.job import Trial
from tests.support.jobs import Jobs, failure, require_bubblewrap
from tests.support.processes import Sleeper, wait_until
from tests.support.servers import script
from tests.support.tools import ROOT, require

SECRET = "planted-secret"


@pytest.fixture
def jobs(repo, monkeypatch):
    require_bubblewrap()
    monkeypatch.setattr(dispatch, "PAUSES", ())
    return Jobs(repo)


@pytest.fixture
def box(tmp_path):
    return RunnerSettings(folder=str(tmp_path / "runner"))


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SECRET)
    return path


def test_a_job_reads_no_planted_file_or_variable(jobs, box, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KERNELGATE_WEBHOOK_SECRET", SECRET)
    paths = [plant(tmp_path / name) for name in ("home/.ssh/key", "data/app.pem", "runner/builds/other")]
    command = f"cat {' '.join(map(str, paths))}; env; cat /proc/[0-9]*/environ; ls {jobs.git_dir} {ROOT}/pyproject.toml"

    for log in jobs.logs(box, command):
        assert SECRET not in log
        assert log.count("No such file") == len(paths) + 2


def test_secrets_stay_hidden_inside_a_folder_that_is_shown(jobs, box, tmp_path):
    key, database = plant(tmp_path / "opt/app.pem"), plant(tmp_path / "opt/data/kernelgate.db")
    (tmp_path / "opt/tool").write_text("toolchain")
    (tmp_path / "alias").symlink_to(tmp_path / "opt")
    box = replace(box, mounts=(str(tmp_path / "alias"),))
    pool = Pool({"box": box}, attended=False, secrets=[key, database.parent, database])

    _, log = jobs.logs(pool, f"cd {tmp_path}; cat opt/* opt/data/* alias/* alias/data/*")

    assert log.count("toolchain") == 2
    assert SECRET not in log


def test_a_python_under_the_home_folder_works_while_the_rest_stays_hidden(jobs, box, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "project/.venv"], check=True)
    (next(home.glob("project/.venv/lib/*/site-packages")) / "mine.py").write_text("print('installed')")
    secret = plant(home / "project/.env")

    _, log = jobs.logs(replace(box, python="~/project/.venv/bin/python"), f"python -m mine; cat {secret}")

    assert log.startswith("installed") and SECRET not in log


def test_a_job_reaches_no_listener(jobs, box, tmp_path):
    name = f"\0kernelgate-test-{os.getpid()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.create_server(name, family=socket.AF_UNIX):
        attempts = f"[(AF_INET, {tcp.getsockname()}), (AF_UNIX, {name!r})]"
        code = f"from socket import *; print([socket(kind).connect_ex(to) == 0 for kind, to in {attempts}])"
        command = f'python -c "{code}"'

        assert jobs.logs(box, command) == ("[False, False]",) * 2
        assert jobs.logs(replace(box, run_pr_code_uncontained=True), command) == ("[True, True]",) * 2


def test_a_job_writes_only_in_its_own_folders(jobs, box, tmp_path):
    shown, unseen = tmp_path / "shown", tmp_path / "unseen"
    shown.mkdir()
    unseen.mkdir()
    targets = f'{shown} {unseen} /kernelgate/agent /kernelgate/inbox /kernelgate . "$HOME" "$TMPDIR"'
    command = f"for folder in {targets}; do touch $folder/new 2>/dev/null && echo $folder; done"

    _, log = jobs.logs(replace(box, mounts=(str(shown),)), command)

    assert log.split() == [".", "/kernelgate/home", "/kernelgate/tmp"]
    assert list(tmp_path.rglob("new")) == []


def test_a_job_has_no_privileges_and_sees_no_other_process(jobs, box):
    _, log = jobs.logs(box, "grep -E 'CapEff|NoNewPrivs' /proc/self/status; echo /proc/[0-9]*")
    assert log.split()[:4] == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert len(log.split()[4:]) <= 3


@pytest.mark.parametrize("uncontained", [False, True])
def test_a_daemon_outlives_neither_its_task_nor_a_cancellation(jobs, box, uncontained):
    box, sleeper = replace(box, run_pr_code_uncontained=uncontained), Sleeper()
    jobs.logs(box, f"(setsid {sleeper.command} >/dev/null 2>&1 &)")
    assert sleeper.pids() == []

    with jobs.start(box, f"trap '' TERM HUP INT; {sleeper.with_daemon}") as job:
        sleeper.started(2)
        job.stop()
        assert "cancelled" in failure(job.result())
    assert sleeper.pids() == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_a_job_ends_and_leaves_no_trees_when_the_process_that_asked_for_it_is_killed(jobs, box, tmp_path, number):
    sleeper = Sleeper()
    code = f"""
        import signal
        from pathlib import Path
        from runners.backends.pool import Pool, RunnerSettings
        from runners.job import Job, Trial
        from runners.run import run_job
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, it would inherit ignoring that
        job = Job({jobs.base!r}, {jobs.head!r}, (Trial("hangs", "test", {sleeper.with_daemon!r}),))
        pool = Pool({{"box": RunnerSettings(folder={box.folder!r})}}, attended=False)
        run_job(job, Path({str(jobs.git_dir)!r}), pool)
    """
    (temporary := tmp_path / "temporary").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(code)], cwd=ROOT, env=env) as controller:
        sleeper.started(2)
        controller.send_signal(number)
    sleeper.ended()
    wait_until(lambda: not any(temporary.iterdir()) and not any(Path(box.folder).glob("job-*")))


def test_each_limit_stops_its_task_and_no_other(jobs, box):
    sleeper = Sleeper()
    commands = {
        "output": "head -c 3000000 /dev/zero | tr '\\0' x",
        "disk": f"for name in a b c d e f; do head -c 3000000 /dev/zero > $name; done; {sleeper.command}",
        "processes": f"for each in $(seq 30); do {sleeper.command} & done; wait",
        "modest": "true",
    }
    box = replace(box, limits=Limits(disk_mb=8, output_mb=1, processes=20))

    output, disk, processes, modest = jobs.run_all(box, [Trial(name, "test", text) for name, text in commands.items()])

    assert output.new_run.outcome == "broken" and "printing more than 1 MiB" in output.new_run.log
    assert "limits.output_mb" in output.new_run.log and "memory" not in output.new_run.log
    assert "limits.disk_mb" in disk.problems[0].message
    assert "limits.processes" in processes.problems[0].message
    assert modest.new_run.outcome == "passed"
    assert sleeper.pids() == []


HOGS = {
    "one process": "python -c 'import time; held = b\"x\" * (300 << 20); time.sleep(60)'",
    "many": "for n in 1 2 3 4 5 6; do python -c 'import time; held = b\"x\" * (50 << 20); time.sleep(60)' & done; wait",
    "tmpfs": "head -c 150000000 /dev/zero | tee /dev/shm/held > /tmp/held; sleep 60",
    # Some builds of Python lack `os.memfd_create`.
    "memfd": 'python -c \'import ctypes, os, time; file = ctypes.CDLL(None).memfd_create(b"m", 0);'
    "os.posix_fallocate(file, 0, 300 << 20); time.sleep(60)'",
    "shared": "python -c 'import mmap, time; m = mmap.mmap(-1, 300 << 20); m[::4096] = bytes(76800); time.sleep(60)'",
}


def test_a_task_is_stopped_at_its_memory_limit_and_the_runner_goes_on(jobs, box):
    # Address space that is only reserved, as by CUDA, and pages that forks share do not count.
    modest = "import mmap, os, time; m = mmap.mmap(-1, 1 << 42, mmap.MAP_PRIVATE, 0); held = b'x' * (80 << 20)"
    modest = f'cat /proc/self/oom_score_adj; python -c "{modest}; os.fork(); os.fork(); time.sleep(0.3)"'
    tasks = [Trial(name, "test", command) for name, command in {**HOGS, "modest": modest}.items()]

    *hogs, last = jobs.run_all(replace(box, limits=Limits(memory_mb=200)), tasks)

    stopped = [("out-of-memory", "it took more than 200 MiB of memory; see `limits.memory_mb`")]
    assert [[(problem.kind, problem.message) for problem in hog.problems] for hog in hogs] == [stopped] * len(HOGS)
    assert (last.new_run.outcome, last.new_run.log, last.environment["memory limit"]) == ("passed", "1000", "200 MiB")


def test_the_filter_refuses_namespaces_and_odd_sockets_and_allows_threads_and_forks(jobs, box):
    code = """if True:
        import ctypes, multiprocessing.pool, socket
        print(ctypes.CDLL(None).unshare(0), multiprocessing.pool.Pool(1).map(abs, [-2]), socket.socket().family.name)
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    """
    measurement = jobs.run(box, f"grep Seccomp: /proc/self/status; python -uc '{code}'")

    assert measurement.environment["seccomp"] == "on"
    assert measurement.new_run.log.split()[:5] == ["Seccomp:", "2", "-1", "[2]", "AF_INET"]
    assert "Address family not supported" in measurement.new_run.log


def test_where_the_kernel_takes_no_filter_a_job_runs_and_says_so(jobs, box, tmp_path, monkeypatch):
    refuse = 'case "$*" in *--seccomp*) echo "bwrap: prctl(PR_SET_SECCOMP): Invalid argument" >&2; exit 1; esac'
    script(tmp_path / "bin/bwrap", f'{refuse}\nexec {shutil.which("bwrap")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    measurement = jobs.run(box, "true")

    assert measurement.new_run.outcome == "passed" and measurement.environment["containment"] == "bubblewrap"
    assert measurement.environment["seccomp"] == "off: bwrap: prctl(PR_SET_SECCOMP): Invalid argument"


def test_a_full_disk_is_the_runners_failure(jobs, box, tmp_path):
    require("unshare", "mount")
    small = f"mkdir -p {box.folder} && mount -t tmpfs -o size=24m,mode=700 none {box.folder}"
    script(tmp_path / "python", f'exec unshare -rm sh -c \'{small} && exec "$@"\' - {sys.executable} "$@"')
    box = replace(box, python=str(tmp_path / "python"))

    assert jobs.run(box, "true").new_run.outcome == "passed"
    assert "is full" in failure(jobs.run(box, "head -c 30000000 /dev/zero > big"))


@pytest.fixture
def refusing_bubblewrap(tmp_path, monkeypatch):
    script(tmp_path / "bin/bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")


def test_a_server_runs_nothing_uncontained_unless_told_to(jobs, box, tmp_path, refusing_bubblewrap):
    message = failure(jobs.run(box, f"touch {tmp_path}/ran"))
    assert "No permissions" in message and "run_pr_code_uncontained" in message
    assert not (tmp_path / "ran").exists()

    measurement = jobs.run(replace(box, run_pr_code_uncontained=True), f"touch {tmp_path}/ran")
    assert measurement.environment["containment"] == "none"
    assert (tmp_path / "ran").exists()


def test_apparmors_refusal_comes_with_the_profile_that_lifts_it(tmp_path, monkeypatch, refusing_bubblewrap):
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", tmp_path / "switch")
    with pytest.raises(Fault, match=rf"AppArmor.*profile bwrap {tmp_path}/bin/bwrap .*userns,"):
        sandbox.Bubblewrap(RunnerSettings(), devices.processor(), [])


def test_a_persons_command_may_with_a_notice_and_a_listed_environment(jobs, box, refusing_bubblewrap, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", SECRET)
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")

    _, log = jobs.logs(replace(box, env={"SITE": 1}), "env; cat /proc/$PPID/environ", attended=True)

    assert "TORCH_CUDA_ARCH_LIST=9.0" in log and "SITE=1" in log and SECRET not in log
    assert any("UNCONTAINED" in line for line in jobs.lines)


def test_a_sites_wrapper_gets_the_folders_and_is_told_to_stop(jobs, box, tmp_path):
    body = f"""
        mounts=
        while :; do
            case $1 in
                --rw=*) mounts="$mounts --bind ${{1#*=}} ${{1#*=}}" ;;
                --ro=*) mounts="$mounts --ro-bind ${{1#*=}} ${{1#*=}}" ;;
                --name=*) echo ${{1#*=}} >> {tmp_path}/started ;;
                *) break ;;
            esac
            shift
        done
        for folder in /usr /bin /lib /lib64; do mounts="$mounts --ro-bind-try $folder $folder"; done
        exec {shutil.which("bwrap")} --unshare-all --die-with-parent --dev /dev $mounts "$@"
    """
    script(tmp_path / "wrap", body)
    wrapper = (str(tmp_path / "wrap"), "--rw={writable}", "--ro={readable}", "--name={name}")
    box = replace(box, wrapper=wrapper, wrapper_stop=("touch", f"{tmp_path}/{{name}}"), env={"SITE": "yes"})
    secret, sleeper = plant(tmp_path / "key"), Sleeper()

    measurement = jobs.run(box, f"cat side; echo $SITE; cat {secret} 2>/dev/null; true")
    assert measurement.new_run.log.split() == ["head", "yes"]
    assert measurement.environment["containment"] == "wrapper"

    with jobs.start(box, sleeper.command):
        sleeper.started()
    assert (tmp_path / (tmp_path / "started").read_text().split()[-1]).exists()


@pytest.mark.parametrize(
    ("body", "cause"), [("echo the engine is down >&2; exit 125", "is down"), (":", "nothing ran")]
)
def test_a_wrapper_that_does_not_work_is_the_runners_failure(jobs, box, tmp_path, body, cause):
    script(tmp_path / "wrap", body)
    assert cause in failure(jobs.run(replace(box, wrapper=(str(tmp_path / "wrap"),)), "true"))


@pytest.mark.parametrize("attended", [False, True])
def test_uncontained_builds_outlast_their_job_only_for_a_persons_own_command(jobs, box, attended):
    box = replace(box, run_pr_code_uncontained=True)
    options = {"build": "cat /proc/sys/kernel/random/uuid > built", "attended": attended}
    first, second = (jobs.logs(box, "cat built", **options) for _ in range(2))
    assert (first == second) is attended
