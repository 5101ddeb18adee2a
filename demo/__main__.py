import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from demo.repository import build

# Branch, description, and the exit status that the gate should give.
_PULL_REQUESTS = (
    ("careless", "Normalize all rows at once\n\n500x faster, and bit-identical.\n", 1),
    ("corrected", "Normalize all rows at once\n\n2x faster, and bit-identical.\n", 0),
)


def _has_cuda() -> bool:
    if not (shutil.which("nvcc") and shutil.which("nvidia-smi")):
        return False
    return "GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout


def main() -> int:
    with_cuda = _has_cuda()
    print(
        "Measuring with no case file, on the CPU"
        + (" and on CUDA." if with_cuda else ". With an NVIDIA GPU and nvcc, CUDA runs too.")
    )
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), with_cuda)
        for branch, description, expected in _PULL_REQUESTS:
            arguments = ["rebench", "--base", "main", "--head", branch, "--strict"]
            print(f"\n━━━ The {branch} pull request: {description.splitlines()[-1]!r}")
            print(f"$ kernelgate {' '.join(arguments)}\n", flush=True)
            command = [sys.executable, "-m", "bot", *arguments, "--repo", folder, "--body", "-"]
            if (status := subprocess.run(command, input=description, text=True).returncode) != expected:
                print(f"\nThe gate exited with {status}, not {expected}.", file=sys.stderr)
                return 1
    return 0


sys.exit(main())
