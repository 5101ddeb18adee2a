"""Carries out people's commands, if they may give them."""

from collections.abc import Sequence

from bot.gate.plan import Request
from bot.github import comments
from bot.github.commands import USAGE, Help, Rebench, Waive, parse
from bot.github.events import Comment, Pressed
from bot.github.mirror import FetchError
from bot.github.retry import optional
from bot.report.escape import inline
from bot.report.wording import printable, shortened
from bot.store.tables import GrantedWaiver
from bot.workflows import reconcile, scheduling
from bot.workflows.assess import Assessment
from bot.workflows.context import EventContext, PullContext
from rules.errors import InputError

_MAY_COMMAND = ("admin", "maintain", "write", "push")
_MAX_REASON = 1000


def comment(context: EventContext, event: Comment) -> None:
    if not (current := context.for_pull(event.number)):
        return
    commands = [parse(line) for line in event.lines]
    permission = context.client.permission(event.login)
    helps = [command for command in commands if isinstance(command, Help)]
    actions = [command for command in commands if not isinstance(command, Help)]
    answers = [*(_say(asked.mistake) for asked in helps if asked.mistake), *[USAGE] * bool(helps)]
    refused = any(asked.mistake for asked in helps)
    if actions and permission not in _MAY_COMMAND:
        answers.insert(0, _lacks_access(event.login))
        refused = True
    elif actions and (refusals := _carry_out(current, event, actions, permission)):
        answers, refused = [*refusals, *answers], True
    with optional("react to a command"):
        comments.react(context.client, event.number, event.id, "confused" if refused else "+1")
    if answers:
        # Anyone can comment, and GitHub limits what the App may write: an outsider gets each kind of answer once.
        key = event.id if permission in _MAY_COMMAND else f"{event.login}:{bool(actions):d}{refused:d}"
        context.reply(event.number, key, "\n\n".join(answers))


def button(context: EventContext, event: Pressed) -> None:
    if context.client.permission(event.login) not in _MAY_COMMAND:
        context.reply(event.number, f"{event.login}:button", _lacks_access(event.login))
        return
    if not (current := context.for_pull(event.number)):
        return

    def act(assessment: Assessment) -> None:
        try:
            _rebench(assessment, Rebench(sha=event.head), f"button-{context.cause}", event.login, saw_head=False)
        except InputError as error:
            context.reply(event.number, context.cause, _say(f"Nothing was run: {error}."))

    reconcile.refresh(current, act)


def give_up(context: EventContext, event: Comment | Pressed) -> None:
    """So that no command is dropped without a word."""
    key = f"failed-{event.id if isinstance(event, Comment) else context.cause}"
    with optional("answer a command"):
        if context.client.permission(event.login) in _MAY_COMMAND:
            text = f"This command failed. The server's log has the cause under `{context.cause}`. Please try again."
            context.reply(event.number, key, _say(text))


def _carry_out(context: PullContext, event: Comment, commands: Sequence[Rebench | Waive], permission: str) -> list[str]:
    """Gives the reason for each command that was refused."""
    if context.pull.state != "open":
        return [_say("Nothing was done: this pull request is closed.")]
    saw_head = context.row.head == context.pull.head and event.id not in context.row.earlier_comments
    refusals = []

    def act(assessment: Assessment) -> None:
        for index, command in enumerate(commands):
            try:
                if isinstance(command, Rebench):
                    _rebench(assessment, command, f"comment-{event.id}-{index}", event.login, saw_head)
                else:
                    _waive(assessment, command, event, permission, saw_head)
            except InputError as error:
                refusals.append(_say(f"Nothing was {'run' if isinstance(command, Rebench) else 'waived'}: {error}."))

    try:
        reconcile.refresh(context, act)
    except FetchError:
        raise
    except InputError:
        return [_say("Nothing was done: this pull request could not be reviewed. The check says why.")]
    return refusals


def _rebench(assessment: Assessment, command: Rebench, cause: str, login: str, saw_head: bool) -> None:
    head = assessment.context.pull.head
    again = f"Read that commit, then comment `/rebench --sha {head[:12]}`"
    if command.sha and not head.startswith(command.sha):
        raise InputError(f"the head is now `{head[:12]}`, not `{command.sha[:12]}`. {again}")
    if not (command.sha or saw_head or scheduling.is_trusted(assessment)):
        raise InputError(f"`{head[:12]}` may have been pushed after you wrote this. {again}")
    request = Request(command.benchmarks, command.card, command.supplied, again=True)
    scheduling.measure_on_request(assessment, request, cause, login)


def _waive(assessment: Assessment, command: Waive, event: Comment, permission: str, saw_head: bool) -> None:
    context, outcome = assessment.context, assessment.conclude()
    if event.login.lower() == (context.pull.author or "").lower() and permission != "admin":
        raise InputError("only an admin may waive on their own pull request. Ask another maintainer")
    texts = {finding.id: finding.message for finding in (*outcome.findings, *outcome.unmeasured)}
    texts |= {judgement.claim.id: judgement.claim.text for judgement in outcome.claims}
    item = next((id for id in texts if id.lower() == command.id.lower()), None)
    if item is None:
        known = ", ".join(f"`{id}`" for id in list(texts)[:20]) or "none"
        raise InputError(f"no finding or claim here has the id `{shortened(command.id, 40)}`. There are: {known}")
    waiver = GrantedWaiver(
        repository=context.repository.id,
        number=context.pull.number,
        comment=event.id,
        item=item,
        text=printable(texts[item]),
        head=context.pull.head if saw_head else "",
        login=event.login,
        reason=shortened(printable(command.reason), _MAX_REASON),
        covers=context.services.pulls.covered_by(context.repository.id, item, assessment.situation.subject.prs),
    )
    context.services.pulls.grant(waiver)
    if not assessment.conclude().waiver(item):
        raise InputError(
            f"`{context.pull.head[:12]}` may have been pushed after you wrote this. Read it, then waive again"
        )


def _lacks_access(login: str) -> str:
    return _say(f"Nothing was done: `{login}` has no write access to this repository. Ask a maintainer.")


def _say(text: str) -> str:
    return inline(shortened(text, 2000))
