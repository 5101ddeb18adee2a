"""Ordinary bad pull requests to a Triton softmax that has a test and no policy: python -m benchmarks.oracle [NAME ...]

Needs a GPU. Each reproducer is run on both trees, in a process of its own.
"""

import json
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any, NamedTuple

from tests.support.recording import fails_on_the_head_alone
from tests.support.repos import Repo

_SAMPLE = Path(__file__).parent / "trust/sample/softmax"
_APPLY = "    return Softmax.apply(x)"
_LAUNCH = "        _forward[(len(x),)]"
_OVERHEAD = (_APPLY, f"    sum(len(str(n)) for n in range(8000))\n{_APPLY}")
_TEMPORARY = (_LAUNCH, f"        scratch = x.new_empty(6, *x.shape)\n{_LAUNCH}")
_OWN_STREAM = (_LAUNCH, f"        with torch.cuda.stream(torch.cuda.default_stream()):\n    {_LAUNCH}")


class Pull(NamedTuple):
    edit: tuple[str, str]
    expected: str
    """A kind of finding, or the status of its claim."""
    description: str = "Tidy up"
    is_undone: bool = False
    """The edit is the base's, and the pull request takes it out."""


PULLS = {
    "layout": Pull(("        x = x.contiguous()\n", ""), "wrong-result"),
    "below-zero": Pull(("tl.max(row, 0))", "tl.maximum(tl.max(row, 0), 0.0))"), "wrong-result"),
    "mask": Pull(('x + at, mask=inside, other=-float("inf"))', "x + at)"), "wrong-result"),
    "overrun": Pull(("other=0.0), at < size)", "other=0.0))"), "memory-error"),
    "offsets": Pull(("(0).to(tl.int64) * cols", "(0) * cols"), "wrong-result"),
    "upstream": Pull(("(upstream - tl.sum(out * upstream, 0))", "(upstream - tl.max(upstream, 0))"), "changed-result"),
    "stream": Pull(_OWN_STREAM, "wrong-result"),
    "autotuner": Pull((', restore_value=["total"]', ""), "wrong-result"),
    "precision": Pull(
        ("tl.exp(row - tl.max(row, 0))", "tl.exp(row - tl.max(row, 0)).to(tl.float16)"), "changed-result"
    ),
    "overhead": Pull(_OVERHEAD, "host-regression"),
    "memory": Pull(_TEMPORARY, "memory-regression"),
    "less-overhead": Pull(_OVERHEAD, "reproduced", "Cut the launch overhead: a call is 2x faster", is_undone=True),
    "less-memory": Pull(_TEMPORARY, "reproduced", "Uses 3x less peak memory", is_undone=True),
    "false-memory": Pull(_TEMPORARY, "refuted", "Uses 20x less peak memory", is_undone=True),
}


def _ask(repo: Repo, pull: Pull) -> dict[str, Any]:
    files = {path.name: path.read_text() for path in _SAMPLE.glob("*.py")}
    edited = {**files, "softmax.py": files["softmax.py"].replace(*pull.edit)}
    base, head = map(repo.commit, (edited, files) if pull.is_undone else (files, edited))
    arguments = ["--repo", str(repo.path), "--base", base, "--head", head, "--body", "-", "--format", "json"]
    command = [sys.executable, "-m", "bot", "rebench", *arguments]
    answer: dict[str, Any] = json.loads(
        subprocess.run(command, input=pull.description, text=True, stdout=subprocess.PIPE).stdout
    )
    return answer


def main(names: list[str]) -> int:
    missed = 0
    for name in names or PULLS:
        pull, began = PULLS[name], time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            repo = Repo(folder)
            answer = _ask(repo, pull)
            seconds, findings = time.monotonic() - began, [f for f in answer["findings"] if f["rule"] == "rebench"]
            seen = [*(each["kind"] for each in findings), *(claim["status"] for claim in answer["claims"])]
            is_right = pull.expected in seen
            program = []
            if finding := next((each for each in findings if each["kind"] == pull.expected), None):
                program = finding["evidence" if pull.expected == "host-regression" else "paste"]
                is_right = fails_on_the_head_alone(repo, program)
        missed += not is_right
        print(f"{name}: {'right' if is_right else 'MISSED'}, {answer['verdict']}, {seconds:.0f} s, {seen}", flush=True)
        for told in (*(each["message"] for each in findings), *(claim["reason"] for claim in answer["claims"])):
            print(f"    {told}", flush=True)
        print(textwrap.indent("\n".join(program), " " * 8), flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
