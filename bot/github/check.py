"""The check run: one for each commit, which is the gate."""

from dataclasses import dataclass
from typing import Literal

from bot.github.client import Client, Json
from bot.github.retry import retried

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


def _latest(client: Client, app_id: int, head: str) -> Json | None:
    runs = client.listed(f"/commits/{head}/check-runs", "check_runs", check_name=CHECK_NAME)
    ours = [run for run in runs if run["name"] == CHECK_NAME and (not run.get("app") or run["app"]["id"] == app_id)]
    return max(ours, key=lambda run: run["id"], default=None)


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
