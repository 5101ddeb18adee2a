"""The audit's time and memory on a clone that has its `refs/pull/*`.

    python -m benchmarks.audit CLONE [--all-open | --sample N]

It runs from an empty cache, and again with nothing changed. --all-open adds a run in which every pull request counts
as open; on a large repository that takes far longer than the rest. --sample makes the same list, and reviews only N
of its pull requests, in one process: that shows whether a review grows with the list, but leaves out what lies between.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.audit_list import listing
from benchmarks.clones import git
from bot.audit import local
from bot.audit.cached_repository import CachedRepository
from bot.audit.pull_review import review_pull
from bot.audit.records import Known
from bot.gate.policy import Policy
from rules import pull_request_list
from rules.errors import InputError


def resident(pid: int, parent: bytes = b"") -> int:
    """Bytes, for a process and all that it has started. Pages that they share count once."""
    total = 0
    with suppress(OSError):
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        if command == parent:  # until it runs its program, a child shows its parent's memory
            return 0
        rows = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total += sum(int(row.split()[1]) * 1024 for row in rows if row.startswith("Pss:"))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(resident(int(child), command) for child in children.read_text().split())
    return total


def audit(name: str, clone: Path, folder: Path, all_open: bool = False) -> float:
    """Prints the figures, and gives the processor's seconds for each open pull request. `folder` holds the cache."""
    prs, report = folder / "prs.json", folder / "audit.json"
    prs.write_text(json.dumps(listing(clone, all_open)))
    options = ["--repo", str(clone), "--base", git(clone, "symbolic-ref", "--short", "HEAD"), "--prs", str(prs)]
    command = [sys.executable, "-m", "bot", "audit", *options, "--format", "json"]
    began, used, peak = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    with report.open("w") as output:
        process = subprocess.Popen(command, stdout=output, env=os.environ | {"XDG_CACHE_HOME": str(folder)})
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.25)
    clock, processor = time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    audited = json.loads(report.read_text())["prs"]
    print(
        f"{name}: {len(audited)} open, {sum(not pr['analysed'] for pr in audited)} not analysed; {clock:.1f} s "
        f"({processor:.1f} CPU s), {clock / len(audited):.3f} s each; peak {peak / 1e6:.0f} MB",
        flush=True,
    )
    return processor / len(audited)


def sample(clone: Path, count: int, all_open: bool) -> float:
    """The processor's seconds for one review. A first half of the sample only fills the indexes that all share."""
    prs = pull_request_list.read(json.dumps(listing(clone, all_open)).encode(), "the list")
    snapshot = local.read_snapshot(CachedRepository(clone), "HEAD", prs, Policy())
    chosen = random.Random(0).sample(sorted(snapshot.open), 2 * count)
    for at, number in enumerate(chosen):
        if at == count:
            began = sum(os.times()[:4])
        with suppress(InputError):
            review_pull(snapshot, snapshot.open[number], Known(), dict.fromkeys(snapshot.below[number], "pass"))
    each = (sum(os.times()[:4]) - began) / count
    print(f"{count} of {len(snapshot.open)} open: {each:.3f} CPU s each", flush=True)
    return each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--all-open", action="store_true")
    parser.add_argument("--sample", type=int, metavar="N")
    options = parser.parse_args()
    if options.sample:
        few, many = (sample(options.clone, options.sample, all_open) for all_open in (False, True))
        print(f"processor time for each review: {many / few:.2f} times as much")
        return
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as another:
        each = audit("cold", options.clone, Path(folder))
        audit("nothing changed", options.clone, Path(folder))
        if options.all_open:
            of_all = audit("all open, cold", options.clone, Path(another), all_open=True)
            print(f"processor time for each pull request: {of_all / each:.2f} times as much")


if __name__ == "__main__":
    main()
