"""Places, processes and builds, as a task sees them."""

import os
import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from runners.agent import devices, files
from runners.agent.builds import Builds
from runners.agent.sandbox import Bubblewrap
from runners.agent.settings import MIB, AgentSettings, Limits
from runners.agent.workspace import Bench, Workspace
from runners.export.parcel import pack
from runners.job import Job
from tests.support.jobs import require_bubblewrap
from tests.support.processes import Sleeper

BUILD = "cat /proc/sys/kernel/random/uuid > built"


@pytest.fixture
def bench(repo, tmp_path):
    require_bubblewrap()
    job = Job(repo.commit({"side": "base", "bench/case.py": "trusted"}), repo.commit({"side": "head"}), ())
    trees = pack(job, repo.path / ".git", tmp_path / "parcel.zip", MIB, print)
    device, builds = devices.processor(), Builds(tmp_path / "builds", "circumstances")
    sandbox = Bubblewrap(AgentSettings(), device, [])
    return Bench(device, sandbox, Limits(), tmp_path / "parcel.zip", trees, builds, tmp_path / "task", print)


@pytest.fixture
def fresh(bench):
    """Makes the workspace of a further task."""
    with ExitStack() as stack:

        def workspace(harness=None, **changes):
            files.delete(bench.folder)
            bench.folder.mkdir()
            return stack.enter_context(closing(Workspace(replace(bench, **changes), harness or {}, 120)))

        yield workspace


def built(workspace, tree, command=BUILD):
    assert workspace.build(tree, command).ok
    return workspace.place("arm", tree).run("cat built").stdout


def test_the_head_leaves_nothing_that_the_base_can_read(fresh):
    workspace = fresh()
    folders = '. "$HOME" "$TMPDIR" /tmp /dev/shm /kernelgate/outbox "$TRITON_CACHE_DIR" "$TORCH_EXTENSIONS_DIR"'
    marking = f"set -e; for f in {folders}; do mkdir -p $f; touch $f/left-by-head; done"
    assert workspace.place("new", "head").run(marking).ok

    for name in ("old", "reference"):
        assert (
            workspace.place(name, "base").run("find /kernelgate /tmp /dev/shm -maxdepth 4 -name left-by-head").stdout
            == b""
        )


def test_a_process_converses_and_outlives_the_thread_that_asked_for_it(fresh):
    place, started = fresh().place("new", "head"), []
    thread = threading.Thread(
        target=lambda: started.append(place.spawn("read a; echo $a $KNOB; echo bye >&2", {"KNOB": "on"}))
    )
    thread.start()
    thread.join()
    (process,) = started

    with pytest.raises(TimeoutError):
        process.receive(0.1)
    process.send(b"hello\n")
    assert process.receive(60) == b"hello on\n"
    with pytest.raises(EOFError):
        process.receive(60)
    assert (process.wait(60), process.log()) == (0, "bye\n")


def test_a_process_knows_its_whole_tree_and_ends_it(fresh):
    sleeper = Sleeper()
    process = fresh().place("new", "head").spawn(sleeper.with_daemon)
    assert set(sleeper.started(2)) <= set(process.pids())
    process.kill()
    assert sleeper.pids() == []


def test_how_a_command_ended_is_told(fresh):
    place = fresh().place("new", "head")
    assert place.run(["no-such-program"]).status == 127
    assert place.run("kill -SEGV $$").status == 139
    assert place.run(Sleeper().command, timeout=0.1).timed_out


def test_data_is_handed_from_place_to_place_and_cannot_be_changed_there(fresh):
    workspace = fresh()
    new, reference = workspace.place("new", "head"), workspace.place("reference", "base")
    new.run(f"echo output > {new.outbox}/result")

    with new.open(new.outbox / "result") as result:
        path = reference.give("result", result)

    assert reference.run(f"echo changed > {path}; cat {path}").stdout == b"output\n"


@pytest.mark.parametrize("path", ["link", "folder/secret", "pipe", "bench", "../../../secret", "{tmp}/secret"])
def test_a_result_that_is_no_plain_file_of_the_place_is_refused(fresh, tmp_path, path):
    (tmp_path / "secret").write_text("planted")
    place = fresh().place("new", "head")
    assert place.run(f"ln -s {tmp_path}/secret link && ln -s {tmp_path} folder && mkfifo pipe").ok

    with pytest.raises(OSError):
        place.open(path.format(tmp=tmp_path))
    with pytest.raises(OSError):
        place.remove("folder/secret")
    assert (tmp_path / "secret").exists()


def test_a_build_is_reused_as_it_was_before_anything_ran_in_it(fresh):
    workspace = fresh()
    first = built(workspace, "base")
    workspace.place("arm", "base").run("echo spoilt > built")
    assert built(fresh(), "base") == first


def test_a_build_is_reused_only_for_the_same_side_tree_harness_and_command(fresh, bench, repo):
    same_trees = dict.fromkeys(("base", "head"), bench.trees["head"])
    builds = [
        built(fresh(), "head"),
        built(fresh(trees=same_trees), "base"),
        built(fresh(trees={"head": "another pull request"}), "head"),
        built(fresh({"extra": repo.git("rev-parse", "HEAD:side")}), "head"),
        built(fresh(), "head", f"true; {BUILD}"),
    ]
    assert len(set(builds)) == len(builds)


def test_a_failed_build_is_not_kept(fresh):
    logs = {fresh().build("head", f"{BUILD}; cat built; false").log for _ in range(2)}
    assert len(logs) == 2


def test_each_place_starts_with_the_home_that_the_build_left(fresh):
    workspace = fresh()
    workspace.build("head", "echo compiled > ~/extension")
    assert workspace.place("old", "head").run("rm ~/extension").ok
    assert workspace.place("new", "head").run("cat ~/extension").stdout == b"compiled\n"


def test_a_build_cannot_replace_the_harness(fresh, repo, tmp_path):
    (tmp_path / "outside").mkdir()
    workspace = fresh({"bench/case.py": repo.git("rev-parse", "HEAD:bench/case.py")})
    workspace.build("head", f"rm -r bench; ln -s {tmp_path}/outside bench")

    assert workspace.place("new", "head").run("cat bench/case.py").stdout == b"trusted"
    assert os.listdir(tmp_path / "outside") == []


def test_old_builds_make_way_for_new_ones(tmp_path):
    builds = Builds(tmp_path / "builds", "")
    (tmp_path / "source").mkdir()
    for number in range(27):
        builds.keep(builds.entry(number), tmp_path / "source")
    assert len(os.listdir(tmp_path / "builds")) == 24
    assert builds.fetch(builds.entry(26), tmp_path / "copy")
    assert not builds.fetch(builds.entry(0), tmp_path / "gone")
