"""The commands that people write in comments."""

import difflib
import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

USAGE = """\
| Command | What it does |
| --- | --- |
| `/rebench [benchmark…] [--on GPU] [--sha SHA] [--supplied]` | Runs this pull request's code, to measure it. \
`--sha` names the commit that you read; `--supplied` uses its own version of the benchmarks. |
| `/waive ID reason` | Clears a finding or claim, and records your name. |
| `/kernelgate help` | Shows this table. |

Running and waiving need write access, and only an admin may waive on their own pull request."""
MAX_COMMANDS = 20

_NAMES = ("rebench", "waive", "kernelgate")
_COMMAND = re.compile(r"/([A-Za-z-]{3,12})(?:\s+|$)")
_REBENCH_WORD = re.compile(r"""(?:(--|[—–])(\w+)(?:=|\s+(?![-—–]))?)?(?:["“]([^"”]*)["”]|'([^']*)'|([^\s,]*))""")
_HTML_QUOTING = re.compile(r"<(/?)(?:blockquote|pre|code)\b", re.IGNORECASE)
_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|<!--.*?(?:-->|\Z)|<code\b.*?(?:</code>|\Z)", re.DOTALL)
_BLOCKS = MarkdownIt().disable("inline")


@dataclass(frozen=True)
class Rebench:
    benchmarks: tuple[str, ...] = ()
    card: str | None = None
    sha: str | None = None
    supplied: bool = False


@dataclass(frozen=True)
class Waive:
    id: str
    reason: str


@dataclass(frozen=True)
class Help:
    mistake: str = ""


Command = Rebench | Waive | Help


def command_lines(body: str) -> tuple[str, ...]:
    """The lines that start with a command, or a near miss of one, and are neither quoted, code nor hidden."""
    body = body.removeprefix("\ufeff")
    if not any(_is_command(line.strip()) for line in body.splitlines()):
        return ()
    lines: list[str] = []
    quoting = 0
    for token in _BLOCKS.parse(body):
        if token.type == "html_block":
            quoting += sum(-1 if closing else 1 for closing in _HTML_QUOTING.findall(token.content))
        elif token.type == "inline" and token.level == 1 and quoting <= 0:
            lines += _unquoted_lines(token.content)
    return tuple(dict.fromkeys(line for line in lines if _is_command(line)))[:MAX_COMMANDS]


def _unquoted_lines(paragraph: str) -> list[str]:
    """A paragraph's lines as typed, but none starts inside a code span or an HTML comment."""
    joined = _SPAN.sub(lambda span: span[0].replace("\n", " "), paragraph)
    return [line.strip() for line in joined.split("\n")]


def _is_command(line: str) -> bool:
    match = _COMMAND.match(line)
    return bool(match and _nearest(match[1]))


def _nearest(name: str) -> str | None:
    """Close enough for a slip of the finger, but not for another bot's `/retest`, `/bench` or `/wait`."""
    close = difflib.get_close_matches(name.lower(), _NAMES, n=1, cutoff=0.8)
    return close[0] if close and abs(len(close[0]) - len(name)) <= 1 else None


def parse(line: str) -> Command:
    """Read one of `command_lines`."""
    word, *words = line.split()
    name = word[1:].lower()
    if name not in _NAMES:
        return Help(f"`{word}` is not a command. Did you mean `/{_nearest(name)}`?")
    if name == "rebench":
        return _rebench(" ".join(words))
    if name == "waive":
        if len(words) < 2:
            return Help("`/waive` needs the id of a finding or claim, and a reason.")
        return Waive(words[0].strip("`*:,[]"), " ".join(words[1:]))
    return Help() if [word.lower() for word in words] in ([], ["help"]) else Help("`/kernelgate` takes only `help`.")


def _rebench(text: str) -> Rebench | Help:
    benchmarks: list[str] = []
    options: dict[str, str] = {}
    supplied = False
    for dashes, option, *forms in _REBENCH_WORD.findall(text):
        value = "".join(forms).strip("`")
        if dashes and option.lower() in ("on", "sha") and value and not value.startswith("-"):
            options[option.lower()] = value
        elif dashes and option.lower() == "supplied":
            supplied = True
            benchmarks += filter(None, [value])
        elif dashes or value.startswith("-"):
            return Help("`/rebench` takes the options `--on GPU`, `--sha SHA` and `--supplied`.")
        elif value:
            benchmarks.append(value)
    sha = options.get("sha", "").lower() or None
    if sha and not re.fullmatch(r"[0-9a-f]{7,64}", sha):
        return Help("`--sha` takes at least the first seven digits of a commit.")
    return Rebench(tuple(dict.fromkeys(benchmarks)), options.get("on"), sha, supplied)
