"""People work on many pull requests while everything around the App goes wrong.

    python -m benchmarks.faults [--events 500] [--pulls 50] [--each 5] [--failures 0.1] [--seed 1]

Deliveries repeat and change places, and a share of GitHub's answers fail. Four mishaps come `--each` times each: the
server is killed, its disk is full for 8 s, its mirror is damaged, and GitHub answers only 403 for 4 s.

It needs the development dependencies, bubblewrap, and the right to mount a tmpfs. GitHub is the loopback stand-in.
What each pull request should show is worked out here from what was done to it, not by the gate.
"""

import argparse
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support import disk, kernels
from tests.support.github.service import TOO_QUICKLY, Fault, GitHub
from tests.support.processes import wait_until
from tests.support.server import Server

_CONFIG = {"upkeep_seconds": 30, "limits": {"rebenches_per_hour": 1000}, "audit": {"enabled": False}}
_TRUSTED = "regular"
_UNCHANGED, _FAST, _BARELY_FASTER = 100, 40, 90  # the benchmark's milliseconds; the claim is 2x
_REPEATED = 0.2
_SHUFFLED_AMONG = 10
_PATIENCE = 1800
_DISK_MB = 256
_FAULTS = {
    "500": Fault("", "", 500),
    "502 after taking effect": Fault("", "", 502, after=True),
    "503": Fault("", "", 503),
    "rate limit": Fault("", "", 403, message="You have exceeded a secondary rate limit", headers={"Retry-After": "1"}),
    "expired token": Fault("", "", 401, message="Bad credentials"),
    "plain 403": Fault("", "", 403, message="Forbidden"),
    "throttled": Fault("", "", **TOO_QUICKLY),
}
_KINDS = (
    *("wrong verdicts", "lost commands", "stuck pull requests", "duplicate comments", "wrong approvals"),
    *("wrong threads", "runs that nobody allowed", "false health checks", "internal errors"),
)


@dataclass
class Head:
    loses_check: bool
    cost: int
    claimed: bool
    """At some time while it was the head."""
    may_run: bool
    """Its author is trusted, or a maintainer asked while it was the head."""
    must_run: bool = False
    """A maintainer named it, and the pull request has been open since."""


@dataclass
class People:
    """Each act sends one webhook."""

    project: Any
    draw: random.Random
    heads: dict[str, Head] = field(default_factory=dict)

    def act(self, events_left: int, pulls_wanted: int) -> None:
        pulls = list(self.project.pulls.values())
        closed = [pull for pull in pulls if pull.state != "open"]
        unopened = pulls_wanted - len(pulls)
        spare = events_left - unopened - len(closed)  # all are open at the end
        if unopened and (not pulls or spare <= 0 or self.draw.random() < 0.3):
            self._open()
        elif spare <= 0:
            closed[0].reopen()
        elif (pull := self.draw.choice(pulls)).state != "open":
            pull.reopen()
        else:
            acts = {self._push: 30, self._edit: 20, self._ask: 15, self._chat: 10, self._draft: 5, self._land: 1}
            acts |= {self._close: 5 * (spare > 1)}
            self.draw.choices(list(acts), list(acts.values()))[0](pull)

    def _code(self, author: str, body: str) -> tuple[Head, dict[str, str]]:
        cost = self.draw.choice((_UNCHANGED, _FAST, _FAST, _FAST, _BARELY_FASTER))
        head = Head(self.draw.random() < 0.3, cost, kernels.CLAIM in body, may_run=author == _TRUSTED)
        return head, {
            kernels.KERNEL: kernels.UNCHECKED if head.loses_check else kernels.CHECKED,
            kernels.COST: f"cost: {cost}\n",
            # Most of each commit is its own, so that none is a copy of another pull request's.
            f"notes/{len(self.heads)}.md": "".join(f"{self.draw.random()}\n" for _ in range(20)),
        }

    def _open(self) -> None:
        author, body = self.draw.choice((_TRUSTED, "stranger")), self.draw.choice(("", kernels.CLAIM, kernels.CLAIM))
        head, files = self._code(author, body)
        self.heads[self.project.open_pull(files, body=body, author=author, fork=author != _TRUSTED).head] = head

    def _push(self, pull: Any) -> None:
        head, files = self._code(pull.author, pull.body)
        pull.push(files, onto=self.draw.choice((None, "main")))
        self.heads[pull.head] = head

    def _edit(self, pull: Any) -> None:
        head = self.heads[pull.head]
        # A refutation outlives its claim, but only if it came first, which is a race: so a false claim stays.
        claims = self.draw.random() < 0.7 or (head.claimed and head.cost == _BARELY_FASTER)
        head.claimed |= claims
        pull.edit(f"Take {self.draw.randrange(1000)}.\n\n{kernels.CLAIM * claims}")

    def _ask(self, pull: Any) -> None:
        head, names_it = self.heads[pull.head], self.draw.random() < 0.7
        head.may_run = True
        head.must_run |= names_it
        pull.comment(f"/rebench --sha {pull.head}" if names_it else "/rebench")

    def _chat(self, pull: Any) -> None:
        pull.comment(self.draw.choice(("/rebench", "/kernelgate help", "Any news?")), by="stranger")

    def _draft(self, pull: Any) -> None:
        pull.set_draft(not pull.draft)

    def _close(self, pull: Any) -> None:
        self.heads[pull.head].must_run = False
        pull.close()

    def _land(self, _: Any) -> None:
        self.project.push("main", kernels.harmless(str(self.draw.random())))


def expected(pull: Any, head: Head, was_measured: bool) -> tuple[str, bool]:
    """The check's conclusion, and whether an approval stands."""
    claims = kernels.CLAIM in pull.body
    if head.loses_check:
        return "failure", False
    if head.cost == _UNCHANGED:
        return "neutral" if claims else "success", False
    if not (was_measured or head.must_run or (pull.author == _TRUSTED and not pull.draft)):
        return "action_required", False
    if claims and head.cost == _BARELY_FASTER:
        return "failure", False
    return "success", claims and not pull.draft


def mistakes(pull: Any, heads: dict[str, Head], runs: list[Any]) -> Iterator[tuple[str, str]]:
    measured = {run.head for run in runs if run.state == "done"}
    conclusion, approved = expected(pull, heads[pull.head], pull.head in measured)
    summaries = pull.written("summary")
    if pull.conclusion is None:
        yield "stuck pull requests", str(pull.check and pull.check["output"])
    elif pull.conclusion != conclusion:
        yield "wrong verdicts", f"{pull.conclusion}, not {conclusion}: {pull.check and pull.check['output']}"
    elif summaries and pull.check["output"]["summary"].strip() not in summaries[0]:
        yield "wrong verdicts", "the comment and the check differ"
    elif conclusion != "success" and not summaries:
        yield "wrong verdicts", "there is no comment"
    markers = Counter(comment["body"].partition("\n")[0] for comment in pull.comments + pull.review_comments)
    yield from (("duplicate comments", mark) for mark, count in markers.items() if count > 1 and "<!--" in mark)
    if len(pull.open_threads) != heads[pull.head].loses_check:
        yield "wrong threads", f"{len(pull.open_threads)} are open"
    for id in (comment["id"] for comment in pull.comments if comment["user"]["login"] == "maintainer"):
        if not (any(run.cause == f"comment-{id}-0" for run in runs) or pull.written(f"reply:{id} ")):
            yield "lost commands", f"comment {id} was neither obeyed nor answered"
    if pull.approved != [pull.head] * approved:
        yield "wrong approvals", f"{pull.approved} stand"
    for commit in (review["commit_id"] for review in pull.reviews):
        head = heads[commit]
        if head.loses_check or head.cost != _FAST or not head.claimed or commit not in measured:
            yield "wrong approvals", f"{commit} was approved for a time"
    yield from (("runs that nobody allowed", run.head) for run in runs if not heads[run.head].may_run)


def false_passes(project: Any, heads: dict[str, Head]) -> Iterator[tuple[str, str]]:
    for sha, head in heads.items():
        shown = {conclusion for run in project.runs(sha) for conclusion, _ in run["history"]}
        if head.loses_check and shown & {"success", "neutral"}:
            yield "wrong verdicts", f"{sha} passed for a time"


def make_unreliable(github: Any, share: float, draw: random.Random) -> Counter[str]:
    """Gives the count of each kind of failure, which grows as they happen."""
    counts: Counter[str] = Counter()

    def choose(verb: str, path: str) -> Any:
        if spell := github.listed_fault(verb, path):
            counts["403 in a spell"] += 1
            return spell
        if draw.random() >= share:
            return None
        (kind,) = draw.choices(list(_FAULTS), (3, 4, 1, 1, 1, 2, 2))
        kind = "500" if kind == "throttled" and not (verb == "POST" and path.endswith("/comments")) else kind
        kind = "500" if kind == "expired token" and path.startswith("/app") else kind  # no token is used there
        counts[kind] += 1
        return _FAULTS[kind]

    github.choose_fault = choose
    return counts


@dataclass
class Mishaps:
    """Each runs in a thread of its own, while people carry on."""

    server: Any
    project: Any
    draw: random.Random
    found: list[tuple[str, str]] = field(default_factory=list)

    def kill(self) -> None:
        with suppress(AssertionError):
            wait_until(self.server.unfinished, "work for the kill to interrupt", 5)
        self.server.kill()
        self.server.start()

    def fill_disk(self) -> None:
        filler = disk.fill(self.server.data_dir)
        for _ in range(8):
            time.sleep(1)
            disk.fill(self.server.data_dir)  # again, as the server frees a little
        with suppress(OSError):
            self.found.append(("false health checks", f"on a full disk: {self.server.get('/healthz')}"))
        filler.unlink()

    def damage_mirror(self) -> None:
        damage: Any = disk.DAMAGE[self.draw.choice(list(disk.DAMAGE))]
        for mirror in self.server.data_dir.glob("mirrors/*.git"):
            with suppress(FileNotFoundError):  # it is being made again already
                damage(mirror)

    def refuse(self) -> None:
        self.server.github.faults.append(spell := Fault(".*", "", 403, math.inf, message="Forbidden"))
        time.sleep(4)
        spell.times = 0


def play(people: People, mishaps: Mishaps, arguments: argparse.Namespace) -> None:
    github, draw = mishaps.server.github, people.draw
    planned = [mishaps.kill, mishaps.fill_disk, mishaps.damage_mirror, mishaps.refuse] * arguments.each
    due = {arguments.events * (index + 1) // (len(planned) + 1): mishap for index, mishap in enumerate(planned)}
    github.held = []
    with ThreadPoolExecutor(1) as one_at_a_time:
        begun = []
        for event in range(arguments.events):
            people.act(arguments.events - event, arguments.pulls)
            if draw.random() < _REPEATED:
                github.held.append(github.held[-1])
            while len(github.held) > (_SHUFFLED_AMONG if event + 1 < arguments.events else 0):
                github.deliver(github.held.pop(draw.randrange(len(github.held))))
            if event in due:
                begun.append(one_at_a_time.submit(due[event]))
                print(f"event {event}: {due[event].__name__}", file=sys.stderr, flush=True)
            time.sleep(1 / arguments.rate)
    for mishap in begun:
        mishap.result()


def unheard(github: Any) -> set[str]:
    attempts = list(github.attempts)
    return {a["delivery"].guid for a in attempts} - {
        a["delivery"].guid for a in attempts if 200 <= a["status_code"] < 300
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"events": 500, "pulls": 50, "failures": 0.1, "rate": 4.0, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--each", "--kills", type=int, default=5)
    arguments, started = parser.parse_args(), time.monotonic()
    with TemporaryDirectory() as folder, GitHub(Path(folder, "github")) as github:
        project = github.create_repository(kernels.files(trusted_authors=[_TRUSTED]))
        people = People(project, random.Random(arguments.seed))
        failures = make_unreliable(github, arguments.failures, random.Random(arguments.seed))
        server = Server(github, Path(folder, "server"), _CONFIG, afresh=True)
        mishaps = Mishaps(server, project, random.Random(arguments.seed))
        found = mishaps.found
        with disk.small_disk(server.data_dir, _DISK_MB), server:
            play(people, mishaps, arguments)
            try:
                wait_until(lambda: not unheard(github), "missed deliveries to be caught up", _PATIENCE)
                server.settle(seconds=_PATIENCE)
            except AssertionError as error:
                found.append(("stuck pull requests", str(error)))
            runs = {pull: server.runs(pull) for pull in project.pulls.values()}
        found += [(kind, f"#{p.number}: {what}") for p in runs for kind, what in mistakes(p, people.heads, runs[p])]
        found += false_passes(project, people.heads)
        # DBOS logs one whenever it cannot store a workflow's end.
        ours = (entry for entry in server.log_entries if entry["logger"] != "dbos")
        found += [("internal errors", entry["traceback"]) for entry in ours if "traceback" in entry]
        remade = sum(
            "is made again" in entry["message"] and "mirror" in entry["logger"] for entry in server.log_entries
        )
    answers = Counter(attempt["status_code"] for attempt in github.attempts)
    print(f"{arguments.events} events on {len(runs)} pull requests, {arguments.each} of each mishap")
    commands = sum(c["user"]["login"] == "maintainer" for c in project.comments.values())
    print(f"{commands} commands from a maintainer; {remade} times a mirror was found damaged")
    print(f"{answers.total()} deliveries, {answers[0]} to a dead server, {answers[503]} to a full disk")
    print(f"{time.monotonic() - started:.0f} s")
    print(f"{failures.total()} of {len(github.requests)} requests failed: {dict(failures)}")
    print(f"runs: {dict(Counter(run.state for listed in runs.values() for run in listed))}")
    print(f"checks: {dict(Counter(pull.conclusion for pull in runs))}; {sum(bool(p.approved) for p in runs)} approved")
    for kind in _KINDS:
        listed = [what for each, what in found if each == kind]
        print(f"{kind}: {len(listed)}", *listed, sep="\n  ")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
