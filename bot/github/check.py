"""The check run: one for each commit, which is the gate.

It is read as plain JSON: PyGithub's `CheckRun` fails on a null `check_suite`, which GitHub's schema allows.
"""

from dataclasses import dataclass
from typing import Literal

from bot.github.client import PAGE_SIZE, Client, Json
from bot.github.retry import if_there, retried

CHECK_NAME = "kernelgate"
REBENCH_BUTTON = {"label": "Rebench", "description": "Run this commit's code to measure it", "identifier": "rebench"}

Conclusion = Literal["success", "neutral", "action_required", "failure", "cancelled"]


@dataclass(frozen=True)
class CheckState:
    conclusion: Conclusion | None
    """None while work goes on."""
    title: str
    summary: str
    details_url: str | None = None
    can_rebench: bool = False

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def lets_merge(self) -> bool:
        return self.conclusion in ("success", "neutral")


@retried
def show_check(client: Client, app_id: int, head: str, check: CheckState) -> None:
    fields: Json = {
        "status": check.status,
        "output": {"title": check.title, "summary": check.summary},
        "actions": [REBENCH_BUTTON] if check.can_rebench else [],
    }
    if check.conclusion:
        fields["conclusion"] = check.conclusion
    if check.details_url:
        fields["details_url"] = check.details_url
    run = _latest(client, app_id, head)
    if run and (_shows(run, check) or _shows_state(_update(client, run, fields), check)):
        return
    # Where GitHub leaves a completed run completed, a new run of the same name takes its place.
    client.call("POST", "/check-runs", {"name": CHECK_NAME, "head_sha": head, **fields})


@retried
def show_progress(client: Client, app_id: int, head: str, title: str) -> None:
    """Retitle the check if it is still running."""
    if (run := _latest(client, app_id, head)) and run["status"] != "completed":
        _update(client, run, {"output": {"title": title, "summary": _output(run)[1] or title}})


@retried
def cancel_check(client: Client, app_id: int, head: str, why: str) -> None:
    """End the check if it is still running."""
    if (run := _latest(client, app_id, head)) and run["status"] != "completed":
        output = {"title": "Cancelled", "summary": why}
        _update(client, run, {"status": "completed", "conclusion": "cancelled", "output": output, "actions": []})


@retried
def has_expired(client: Client, app_id: int, head: str) -> bool:
    """GitHub marks a run stale once it has been unfinished for 14 days, and archives any after 400."""
    return _latest(client, app_id, head) is None


def _latest(client: Client, app_id: int, head: str) -> Json | None:
    """None also for one that GitHub has marked stale, which only a new run replaces."""
    runs = []
    with if_there():
        runs = client.call("GET", f"/commits/{head}/check-runs", check_name=CHECK_NAME, per_page=PAGE_SIZE)[
            "check_runs"
        ]
    ours = [run for run in runs if run["name"] == CHECK_NAME and (not run.get("app") or run["app"]["id"] == app_id)]
    latest: Json | None = max(ours, key=lambda run: run["id"], default=None)
    return None if latest and latest.get("conclusion") == "stale" else latest


def _update(client: Client, run: Json, fields: Json) -> Json:
    updated: Json = client.call("PATCH", f"/check-runs/{run['id']}", fields)
    return updated


def _output(run: Json) -> tuple[str | None, str | None]:
    output = run.get("output") or {}
    return output.get("title"), output.get("summary")


def _shows_state(run: Json, check: CheckState) -> bool:
    return (run["status"], run.get("conclusion")) == (check.status, check.conclusion)


def _shows(run: Json, check: CheckState) -> bool:
    return _shows_state(run, check) and _output(run) == (check.title, check.summary)
