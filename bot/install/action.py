"""The GitHub Action's one step. A pull request's text reaches it through the API, and never through a shell."""

import json
import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.gate import gate
from bot.gate.cards import Cards
from bot.gate.outcome import Outcome
from bot.gate.plan import Request, carry_out
from bot.gate.policy import Policy
from bot.gate.static import has_trusted_author, policy_for
from bot.install.dry_run import Address, Fetched, fetch
from bot.report import evidence, markdown, terminal, text
from bot.settings import load
from rules.errors import InputError
from runners.backends.pool import Pool
from runners.backends.settings import RunnerSettings
from runners.errors import RunnerError
from runners.run import run_job

_SUMMARY_BYTES = 1_000_000  # GitHub drops a summary of more than 1 MiB
_WITHHELD = "Nothing was measured: code from a fork runs only where the workflow sets `rebench: always`."


def main() -> int:
    try:
        with _commands_stopped():
            return _run()
    except (InputError, RunnerError, OSError) as error:
        print(f"::error title=kernelgate could not run::{' '.join(str(error).split()).replace('%', '%25')}")
        return 2


@contextmanager
def _commands_stopped() -> Iterator[None]:
    """Or a line of the pull request's that starts with `::` would be a command to the Actions runner."""
    word = secrets.token_hex(16)
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{word}::", flush=True)


def _run() -> int:
    if (when := os.environ["INPUT_REBENCH"]) not in ("trusted", "always", "never"):
        raise InputError(f"`rebench` is {when!r}; use trusted, always or never")
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    if not event:
        raise InputError("this event has no pull request; run the action on pull_request or pull_request_target")
    if not re.fullmatch(r"[!-~]+", token := os.environ.pop("INPUT_TOKEN", "")):
        raise InputError("`token` is empty or malformed; leave it out to use the workflow's own")
    with fetch(Address(os.environ["GITHUB_API_URL"], os.environ["GITHUB_REPOSITORY"], event["number"], token)) as got:
        # Whoever let this run go ahead saw the event's commit, and no later one.
        if got.pull.head != event["head"]["sha"]:
            raise InputError("the pull request has a newer commit than this run is for; see that commit's run")
        policy = policy_for(got.repo, got.subject.trusted or got.subject.target, got.subject.head)
        may_run = when == "always" or (when == "trusted" and _is_trusted(got, policy))
        outcome = _outcome(got, policy, may_run)
    is_withheld = when == "trusted" and not may_run and outcome.verdict == "pending"
    _publish(outcome, [_WITHHELD] * is_withheld)
    return int(policy.mode == "enforce" and outcome.verdict != "pass" and not outcome.neutral)


def _is_trusted(got: Fetched, policy: Policy) -> bool:
    """Whoever can push a branch to the repository can already run code on its runners."""
    return not got.pull.from_fork or has_trusted_author(got.pull, policy)


def _outcome(got: Fetched, policy: Policy, may_run: bool) -> Outcome:
    reviewed = gate.review(got.repo, got.subject, policy)
    if not may_run:
        return gate.conclude(reviewed, ())
    pool = _pool()
    cards = Cards.of(pool)
    measurements = carry_out(reviewed, cards, Request(), lambda job: run_job(job, got.repo.git_dir, pool, _progress))
    return gate.conclude(reviewed, measurements, cards)


def _pool() -> Pool:
    if config := os.environ.get("INPUT_SERVER_CONFIG"):
        return Pool(load(Path(config)).runners, attended=False, secrets=[Path(config)])
    return Pool({"local": RunnerSettings(python=os.environ.get("INPUT_PYTHON") or None)}, attended=False)


def _progress(line: str) -> None:
    """On stdout, since the runner keeps no order between the two streams."""
    terminal.write(f"{line}\n")


def _publish(outcome: Outcome, notices: list[str]) -> None:
    terminal.write(text.render(outcome))
    page = Path(os.environ["RUNNER_TEMP"], f"kernelgate-{outcome.head[:10]}.html")
    page.write_text(evidence.render(outcome), "utf-8")
    for variable, content in (
        ("GITHUB_STEP_SUMMARY", markdown.render(outcome, notices=notices, limit=_SUMMARY_BYTES)),
        ("GITHUB_OUTPUT", f"verdict={outcome.verdict}\nevidence={page}\n"),
    ):
        with open(os.environ[variable], "a", encoding="utf-8") as file:
            file.write(content)


if __name__ == "__main__":
    sys.exit(main())
