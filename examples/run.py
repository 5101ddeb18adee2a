"""Puts the example kernels through `kernelgate rebench` as pull requests. Needs an NVIDIA GPU, Triton and nvcc.

python examples/run.py [NAME ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
SOFTMAX, TRANSPOSE = "kernels/softmax.py", "kernels/transpose.cu"
THREE_PASSES, NAIVE = ((HERE / "project" / path).read_text() for path in (SOFTMAX, TRANSPOSE))
ONE_PASS, TILED = ((HERE / "changes" / name).read_text() for name in ("softmax.py", "transpose.cu"))
ROW_NORM, BY_WARPS = "csrc/row_norm.cu", (HERE / "changes" / "row_norm.cu").read_text()
BEHIND_A_KNOB = "import os\n\nfrom kernels import one_pass\n" + THREE_PASSES.replace(
    "def softmax(x):\n",
    'def softmax(x):\n    if os.environ.get("SOFTMAX_ONE_PASS") == "1":\n        return one_pass.softmax(x)\n',
)
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "example" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "example@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass(frozen=True)
class PullRequest:
    description: str
    files: dict[str, str]
    expected: tuple[str, ...]
    """Words that start paragraphs of the report, the verdict first."""
    base_files: dict[str, str] = field(default_factory=dict)
    project: str = "project"
    """`extension` has no policy, and is measured through its tests."""


PULL_REQUESTS = {
    "triton-true": PullRequest("Softmax is 1.2x faster.", {SOFTMAX: ONE_PASS}, ("PASS", "REPRODUCED")),
    "triton-inflated": PullRequest("Softmax is 8x faster.", {SOFTMAX: ONE_PASS}, ("BLOCKED", "REFUTED")),
    "triton-wrong": PullRequest(
        "Softmax is 1.2x faster.",
        {SOFTMAX: ONE_PASS.replace('other=-float("inf")', "other=0.0")},  # the padding joins the sum
        ("BLOCKED", "BLOCKING  wrong-result"),
    ),
    "cuda-true": PullRequest("Transpose is 1.5x faster.", {TRANSPOSE: TILED}, ("PASS", "REPRODUCED")),
    "cuda-inflated": PullRequest("Transpose is 20x faster.", {TRANSPOSE: TILED}, ("BLOCKED", "REFUTED")),
    "cuda-wrong": PullRequest(
        "Transpose is 1.5x faster.",
        {TRANSPOSE: TILED.replace("(rows + kWide - 1) / kWide", "rows / kWide")},  # right on both listed shapes
        ("BLOCKED", "BLOCKING  wrong-result"),
    ),
    "knob": PullRequest(
        "With `SOFTMAX_ONE_PASS=1`, softmax is 1.2x faster than with `SOFTMAX_ONE_PASS=0`.",
        {SOFTMAX: BEHIND_A_KNOB, "kernels/one_pass.py": ONE_PASS},
        ("PASS", "REPRODUCED"),
    ),
    "identical": PullRequest("The output is bit-identical.", {TRANSPOSE: TILED}, ("PASS", "REPRODUCED")),
    "not-identical": PullRequest("The output is bit-identical.", {SOFTMAX: ONE_PASS}, ("BLOCKED", "REFUTED")),
    "compile-fix": PullRequest(
        "transpose.cu did not compile before this change.",
        {TRANSPOSE: NAIVE},
        ("PASS", "REPRODUCED"),
        base_files={TRANSPOSE: NAIVE.replace("cudaStream_t stream", "cudaStream stream")},
    ),
    "extension-true": PullRequest(
        "`row_norm` is 1.5x faster.", {ROW_NORM: BY_WARPS}, ("PASS", "REPRODUCED"), project="extension"
    ),
    "extension-wrong": PullRequest(
        "`row_norm` is 1.5x faster.",
        {
            ROW_NORM: BY_WARPS.replace("i < cols; i += kWarp) sum", "i < cols / kWarp * kWarp; i += kWarp) sum")
        },  # drops the tail
        ("BLOCKED", "BLOCKING  test-failed"),
        project="extension",
    ),
}


def build(folder: Path, pull_request: PullRequest) -> None:
    """A repository whose last commit is the pull request."""
    shutil.copytree(
        HERE / pull_request.project, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    for files, message in ((pull_request.base_files, "Add kernels"), (pull_request.files, pull_request.description)):
        for path, text in files.items():
            (folder / path).write_text(text)
        for words in (["init"], ["add", "--all"], ["commit", "--message", message]):
            subprocess.run(["git", *words], cwd=folder, env=os.environ | GIT_ENV, check=True, capture_output=True)


def ends_as_expected(name: str) -> bool:
    pull_request = PULL_REQUESTS[name]
    print(f"\n=== {name}: {pull_request.description}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), pull_request)
        started = time.monotonic()
        command = [sys.executable, "-m", "bot", "rebench", "--repo", folder, "--base", "HEAD~", "--head", "HEAD"]
        report = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    print(f"{report}({time.monotonic() - started:.0f} s)", flush=True)
    return all(f"\n{words}" in f"\n{report}" for words in pull_request.expected)


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in PULL_REQUESTS]:
        sys.exit(f"there is no example {unknown[0]!r}; choose from {', '.join(PULL_REQUESTS)}")
    outcomes = {name: ends_as_expected(name) for name in names or PULL_REQUESTS}
    print()
    for name, good in outcomes.items():
        print(f"{name:16} {'as expected' if good else 'NOT AS EXPECTED'}: {', '.join(PULL_REQUESTS[name].expected)}")
    return 0 if all(outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
