"""Puts the last merged commits of any checkouts to the `guards` rule, with their real messages.

    python -m benchmarks.merged_commits CHECKOUT... [--count N] [--skip N]

It prints each blocking finding for a reader to judge, and the share of commits that are blocked.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rules.change import Change
from rules.diff import changed_files
from rules.finding import NOT_ANALYSED
from rules.git import Repository
from rules.guards.check import check
from rules.guards.settings import GuardSettings


def merged(repo: Repository, count: int, skip: int) -> Iterator[Change]:
    """A merge is described by its own message and those of the commits that it brings in."""
    window = f"--max-count={count}", f"--skip={skip}"
    for row in repo.text("rev-list", "--first-parent", "--min-parents=1", "--parents", *window, "HEAD").splitlines():
        head, base, *_ = row.split()
        description = repo.text("rev-list", "--no-commit-header", "--format=%B", f"{base}..{head}")
        yield Change(repo, base, base, head, description, changed_files(repo, base, head))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=200, help="commits of each checkout")
    parser.add_argument("--skip", type=int, default=0, help="newest commits to pass over")
    options = parser.parse_args()
    for checkout in options.checkouts:
        tally: Counter[str] = Counter()
        for change in merged(Repository(checkout), options.count, options.skip):
            findings = check(change, GuardSettings())
            shown = [f for f in findings if f.severity == "blocking" or f.kind == NOT_ANALYSED]
            tally["commits"] += 1
            tally["blocked"] += any(f.severity == "blocking" for f in findings)
            tally["blocked or warned"] += any(f.severity != "note" for f in findings)
            tally["not analysed"] += any(f.kind == NOT_ANALYSED for f in findings)
            for finding in shown:
                print(f"{change.head[:10]} {finding.kind} {finding.path}:{finding.line} {finding.message}")
                print("".join(f"    {line}\n" for line in finding.evidence), end="")
        shares = (f"{name} {n} ({n / tally['commits']:.1%})" for name, n in tally.items() if name != "commits")
        print(f"{checkout}: {tally['commits']} commits; {', '.join(shares)}")


if __name__ == "__main__":
    main()
