import pytest

from runners.agent import incremental, process
from runners.agent.parcel import FILE
from runners.agent.process import Launch, Process
from runners.backends.settings import RunnerSettings
from tests.support.jobs import Jobs, require_bubblewrap
from tests.support.tools import require

BUILD = "cmake -B build && cmake --build build"
EDIT = ((FILE, "a"), (FILE, "b"))


def test_the_head_compiles_only_what_its_edits_reach_and_the_base_sees_none_of_it(repo):
    require_bubblewrap()
    require("cmake", "make", "cc")
    files = {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(p main.c other.c)"}
    files |= {
        "main.c": '#include <stdio.h>\n#include "n.h"\nint main(void) { printf("%d\\n", N); }',
        "other.c": "int x;",
    }
    jobs = Jobs(repo, repo.commit(files | {"n.h": "#define N 1"}), repo.commit({"n.h": "#define N 2"}))

    old, new = jobs.logs(RunnerSettings(), "build/p; stat -c %y build/CMakeFiles/p.dir/other.c.o", build=BUILD)

    assert (old[0], new[0], old[1:]) == ("1", "2", new[1:])


@pytest.mark.parametrize(
    ("command", "edits", "sound"),
    [
        (BUILD, {"k.cu": EDIT, "README.md": EDIT}, True),
        ("make", {"k.cu": EDIT}, False),
        (f"python generate.py; {BUILD}", {"k.cu": EDIT}, False),
        (BUILD, {"CMakeLists.txt": EDIT}, False),
        (BUILD, {"new.h": (None, EDIT[1])}, False),
        (BUILD, {"gone.h": (EDIT[0], None)}, False),
    ],
)
def test_only_where_no_stale_file_can_survive(command, edits, sound):
    assert incremental.is_sound(command, edits) is sound


def test_a_long_build_tells_how_far_it_is(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_TELL_EVERY", 0.02)
    told = []

    def tell(line):
        told.append(line)
        if "%" in line:
            (tmp_path / "go").touch()

    script = "echo '[ 40%] Building @everyone'; until [ -e go ]; do sleep 0.01; done"
    assert Process(Launch(["sh", "-c", script], {"PATH": "/usr/bin:/bin"}, tmp_path), 1000).finish(60, tell).ok
    assert told[-1].endswith(" s, 40%")
