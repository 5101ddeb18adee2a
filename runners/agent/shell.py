"""Runs a policy's shell command, and notices the failures that a pipe or a later command would hide.

`pipefail` and `set -e` would change what the command does: `bench | head && more` would stop half way. So bash only
notes each status, and the command runs as it would under any `sh`.
"""

import re
import shlex
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from runners.agent.process import Finished
from runners.agent.workspace import Place

TREE_FIRST = 'export PYTHONPATH="$PWD:$PWD/src:$PWD/python${PYTHONPATH:+:$PYTHONPATH}"; '
"""Goes before a shell command. Without it, both trees might import one installed copy of the package."""

_TRAPS = """\
_note() {{ case "${{*:2}}" in *[1-9]*) echo "$*" >> {notes};; esac; }}
_pipe() {{ _note "$1" "${{@:2:$#-2}}"; }}
trap '_note earlier $?' ERR
trap '_pipe earlier "${{PIPESTATUS[@]}}"' DEBUG
trap '_pipe last "${{PIPESTATUS[@]}}"' EXIT
set -E
"""
# Where `sh` is not bash, its `echo` reads backslashes.
_IN_BASH = 'command -v bash >/dev/null && exec bash --posix $([ "$BASH_VERSION" ] || echo -O xpg_echo) -c {}; {}'
_CUT_OFF = 128 + signal.SIGPIPE
_PYTHON_CUT_OFF = (1, 120)
_CUTS_OFF_UNSEEN = re.compile(r"2>.*\|\s*(?:head\b|grep\s+-\w*[mq]|sed\s.*q|awk\s.*exit)")
_MOST_NOTES = 1 << 16


def run(place: Place, command: str, timeout: float, env: Mapping[str, str]) -> tuple[Finished, frozenset[int]]:
    """Its status is that of any stage of its last pipeline that failed. The set has those of earlier commands."""
    notes = place.outbox / "statuses"
    place.remove(notes)
    traced = _TRAPS.format(notes=shlex.quote(str(notes))) + command
    script = TREE_FIRST + _IN_BASH.format(shlex.quote(traced), f"exec sh -c {shlex.quote(command)}")
    finished, noted = place.run(script, timeout, env), b""
    with suppress(OSError), place.open(notes) as file:
        noted = file.read(_MOST_NOTES)
    # A program that `head` has cut off has not failed. Python says so on stderr, unless that goes elsewhere.
    said = re.search(rb"Broken ?pipe|EPIPE", finished.stderr or finished.stdout, re.IGNORECASE)
    harmless = {0, _CUT_OFF, *(_PYTHON_CUT_OFF if said or _CUTS_OFF_UNSEEN.search(command) else ())}

    def statuses(when: bytes) -> frozenset[int]:
        lines = re.findall(rb"^%b ([\d ]{1,200})$" % when, noted, re.MULTILINE)
        return frozenset(int(word) for line in lines for word in line.split()) - harmless

    status = finished.status or min(statuses(b"last"), default=0)
    return replace(finished, status=status), statuses(b"earlier")
