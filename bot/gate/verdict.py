"""The verdict: a pure function of what stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.gate import recording
from bot.gate.outcome import Judgement, Verdict, Waiver
from bot.gate.policy import Policy
from rules.finding import NOT_ANALYSED, Finding

# Warnings about what a person must look at before the change can pass.
_HOLDING = (NOT_ANALYSED, "precision-loss", "supplied-benchmark", "pending-parent", "not-replayed")
_UNCOVERED = ("not-reached", "not-checked")
_NO_APPROVAL = {
    "changed-result": "The fix changes results",
    "host-regression": "A whole call takes longer",
    "memory-regression": "Peak memory has grown",
}
_MEASURE = "Measure the claims: `/rebench` on the pull request, or `kernelgate rebench`."


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    next_step: str
    neutral: bool = False
    approve: bool = False


def in_force(waivers: Sequence[Waiver], findings: Sequence[Finding], ids: set[str], head: str) -> tuple[Waiver, ...]:
    """A static finding's id changes with what was found. Other ids do not, so their waivers end with the head."""
    static = {f.id for f in findings if f.rule != "rebench" and f.kind != NOT_ANALYSED}
    return tuple(w for w in waivers if w.id in static or (w.id in ids and w.head == head))


def decide(
    findings: Sequence[Finding],
    claims: Sequence[Judgement],
    unmeasured: Sequence[Finding],
    policy: Policy,
    ran: bool = True,
    unchecked: Sequence[str] = (),
) -> Decision:
    """Give it only what has not been waived."""
    statuses = [judgement.claim.status for judgement in claims]
    blocking = [f"`{finding.kind}`" for finding in findings if finding.severity == "blocking"]
    if blocking or "refuted" in statuses:
        named = f"{_count(len(blocking), 'blocking finding')} ({', '.join(dict.fromkeys(blocking))})" * bool(blocking)
        counts = (named, _count(statuses.count("refuted"), "refuted claim"))
        return Decision("blocked", f"Clear {' and '.join(filter(None, counts))}, then push again.")

    # Nobody set recording up, so until it has been allowed to run it holds nothing: an upgrade must freeze no merge.
    unrun = [judgement.benchmark for judgement in claims if judgement.claim.status == "not-run"]
    if any(name != recording.NAME for name in unrun):
        return Decision("pending", _MEASURE)
    is_fix = any(j.claim.kind == "fix" and j.claim.status == "reproduced" for j in claims)
    holding = (*_HOLDING, *["changed-result"] * (not is_fix))
    uncovered = [finding for finding in unmeasured if finding.kind in _UNCOVERED]
    held = [finding for finding in findings if finding.kind in holding and finding.severity != "note"]
    if held := held + [finding for finding in unmeasured if finding not in uncovered]:
        return Decision("pending", f"{held[0].message} {held[0].remedy}")
    if "inconclusive" in statuses:
        return Decision("pending", "The measurement could not settle every claim. Run it again, or restate the claim.")
    unverifiable = _count(statuses.count("unverifiable"), "claim")
    if unrun or uncovered or unverifiable:
        step = f"Nothing blocks, but {unverifiable} cannot be checked here, so this is not approved."
        if unrun or uncovered:
            step = _MEASURE if unrun else f"{uncovered[0].message} {uncovered[0].remedy}"
        holds = (unrun or unverifiable) and policy.unverifiable == "hold"
        return Decision("pending", step, neutral=not (holds or (uncovered and policy.unreached == "hold")))
    decision = _passed(findings, claims, policy, ran)
    if unchecked:
        step = f"The results of `{unchecked[0]}` were not checked, so this is not approved. Give it a `check`."
        return Decision("pass", f"{decision.next_step} {step}")
    return decision


def _passed(findings: Sequence[Finding], claims: Sequence[Judgement], policy: Policy, ran: bool) -> Decision:
    warnings = [finding for finding in findings if finding.severity == "warning"]
    step = "Nothing blocks." if ran else "Nothing blocks, and nothing was run."
    if any(finding.rule == "guards" for finding in warnings):
        return Decision("pass", f"{step} A check is lost, so approval waits for a maintainer's `/waive`.")
    if doubt := next((_NO_APPROVAL[finding.kind] for finding in warnings if finding.kind in _NO_APPROVAL), None):
        return Decision("pass", f"{step} {doubt}, so approval waits for a maintainer's `/waive`.")
    approve = policy.mode == "enforce" and (
        policy.approve == "always" or (policy.approve == "reproduced" and bool(claims))
    )
    return Decision("pass", "Nothing blocks, and every claim was reproduced." if claims else step, False, approve)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number > 1)}" if number else ""
