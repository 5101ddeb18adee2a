"""Adds one benchmark to a policy, leaving the rest of its text as its owner wrote it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bot.gate.policy import POLICY_PATH, parse_policy
from bot.install.checkout import Checkout
from bot.install.discover import Found, is_timing_program, recognise, unread_script
from bot.install.measured import NATIVE, subject
from bot.install.scaffold import case_for
from bot.install.starter import entry, free_name
from rules.errors import InputError

_HEADING = re.compile(r"^benchmarks:[ \t]*(?:#[^\r\n]*)?(?:\r?\n|\Z)", re.MULTILINE)
_INDENT = re.compile(r"^( +)[^\s#]", re.MULTILINE)


@dataclass(frozen=True)
class AddedBenchmark:
    name: str
    found: Found
    policy: str
    case_text: str | None
    """Of a case file that is to be written at `found.source`."""


def add(
    checkout: Checkout, file: Path, policy: bytes, settle: Callable[[Found], Found] | None = None
) -> AddedBenchmark:
    """`file` is a benchmark, a case file, or a kernel's module, for which a case file is begun.

    `settle` tries a benchmark.
    """
    path = _tracked(checkout, file)
    found, case_text = recognise(checkout, path), None
    if not found and (is_timing_program(checkout, path) or (settle and path.endswith(NATIVE))):
        if not settle:
            raise InputError(
                f"{path} prints its figures in a way of its own; add `--try`, which finds how to read them"
            )
        found = unread_script(checkout, path)
    elif not found:
        found, case_text = case_for(checkout, path)
    before = parse_policy(policy, POLICY_PATH)
    for name, benchmark in before.benchmarks.items():
        if found.source in (benchmark.case, *benchmark.files[:1], *(benchmark.command or "").split()) or (
            benchmark.command and benchmark.command == found.settings.get("command")
        ):
            raise InputError(f"{found.source} is already in the policy, as benchmark `{name}`")
    if settle and not case_text and (found := settle(found)).to_do:
        raise InputError(f"{path} was not added: {found.to_do}")
    # An entry that is commented out may be turned on later.
    dormant = re.findall(r"(?m)^ *# ?([\w-]+):", policy.decode(errors="replace"))
    name = free_name(subject(found.source), {*before.benchmarks, *dormant})
    text = entry(name, found, is_on=True)
    edited = _inserted(policy.decode("utf-8-sig", "replace"), text)
    try:
        after = parse_policy(edited.encode(), POLICY_PATH)
        intact = replace(after, benchmarks={n: b for n, b in after.benchmarks.items() if n != name}) == before
    except InputError:
        intact = False
    if not intact:
        raise InputError(f"cannot add to {POLICY_PATH} as it is laid out; put `benchmarks:` on a line of its own")
    return AddedBenchmark(name, found, edited, case_text)


def _tracked(checkout: Checkout, file: Path) -> str:
    """As the shell completes it, or from the repository's root, as the policy lists it."""
    for candidate in (file.resolve(), (checkout.root / file).resolve()):
        if candidate.is_relative_to(checkout.root) and str(candidate.relative_to(checkout.root)) in checkout.files:
            return str(candidate.relative_to(checkout.root))
    raise InputError(f"{file} is not one of the repository's own files; check the path")


def _inserted(policy: str, text: str) -> str:
    newline = "\r\n" if "\r\n" in policy else "\n"
    if heading := _HEADING.search(policy):
        start, rest = policy[: heading.end()].rstrip(), policy[heading.end() :]
    else:
        start, rest = f"{policy.rstrip()}{newline * 2}benchmarks:".lstrip(), ""
    indent = found[1] if (found := _INDENT.search(re.split(r"^[^\s#]", rest, flags=re.MULTILINE)[0])) else "  "
    lines = [indent + line.removeprefix("  ") for line in text.split("\n")]
    return newline.join([start, *lines, "", rest] if rest else [start, *lines, ""])
