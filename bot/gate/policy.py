"""A repository's policy: `.github/kernelgate.yml` on the trusted branch."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from bot.gate.campaigns import CampaignSettings
from rules import catalogue
from rules.claims.settings import ClaimSettings
from rules.errors import InputError
from rules.finding import Severity
from rules.git import Repository
from rules.guards.settings import GuardSettings
from rules.stack.settings import StackSettings
from runners.benchmark import Benchmark

POLICY_PATH = ".github/kernelgate.yml"
_MISNAMED = ".github/kernelgate.yaml"


@dataclass(frozen=True)
class Thresholds:
    """A claimed ratio R must be measured above min(R ** exponent, R / margin)."""

    exponent: Annotated[float, Gt(0), Le(1)] = 0.8
    margin: Annotated[float, Ge(1)] = 1.02
    regression: Annotated[float, Gt(0), Le(1)] = 0.98
    """A shape whose whole interval lies below this ratio has regressed."""
    noise: Annotated[float, Ge(0), Le(1)] = 0.5
    """A run whose interval for a shape reaches below this ratio, yet shows no regression, counts as no result."""
    recorded: Annotated[float, Gt(0), Le(1)] = 0.95
    """`regression` for recorded calls, whose shapes nobody chose."""
    host: Annotated[float, Gt(0), Le(1)] = 0.85
    """The same for the whole call by the host's clock, which is noisier."""
    memory: Annotated[float, Gt(0), Le(1)] = 0.8
    """The base's peak memory over the head's, below which it has grown."""


@dataclass(frozen=True)
class RecordingSettings:
    """Measuring with no case file, by the calls that the repository's own tests and scripts make."""

    enabled: bool = True
    folders: tuple[str, ...] = ()
    """Where the tests and scripts to use are. By default, anywhere."""
    build: str | None = None
    """A shell command, run once in each tree: what compiles an extension in place."""
    budget: Annotated[float, Gt(0)] = 80
    """Seconds for running tests and scripts on the base."""
    rows: Annotated[int, Ge(1), Le(32)] = 8
    """How many rows are timed. Shapes that claims name may add four."""
    processes: Annotated[int, Ge(2), Le(32)] | None = None
    """As for a benchmark."""
    timeout: Annotated[float, Gt(0)] = 600
    """Seconds for all of it."""


@dataclass(frozen=True)
class Fixes:
    """How to check "this test fails without the change" and "this did not compile before"."""

    test: str | None = None
    """A shell command. `{tests}` stands for the test files that the pull request adds or changes."""
    build: str | None = None
    """A shell command that builds the repository. It also runs before `test`."""
    tests: tuple[str, ...] = ("**/test/**", "**/tests/**", "test_*", "*_test.*")
    """Globs of the test files."""
    device: Literal["cuda", "cpu"] = "cpu"
    timeout: Annotated[float, Gt(0)] = 600
    """Seconds."""


@dataclass(frozen=True)
class Policy:
    """What kernelgate checks in a repository, and what it does with the verdict."""

    mode: Literal["enforce", "advisory"] = "enforce"
    """`advisory` comments, but neither blocks nor approves."""
    approve: Literal["reproduced", "always", "never"] = "reproduced"
    """Which passing pull requests the App approves: those with a reproduced claim, all, or none."""
    unverifiable: Literal["neutral", "hold"] = "neutral"
    """How the check ends when all that remains is claims with no GPU or benchmark here."""
    trusted_authors: tuple[str, ...] = ()
    """Logins whose pull requests are measured without a `/rebench`."""
    ignore: tuple[str, ...] = ()
    """Globs of files that the static rules leave out."""
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    fixes: Fixes = field(default_factory=Fixes)
    thresholds: Thresholds = field(default_factory=Thresholds)
    guards: GuardSettings = field(default_factory=GuardSettings)
    claims: ClaimSettings = field(default_factory=ClaimSettings)
    policy: StackSettings = field(default_factory=StackSettings)
    campaigns: CampaignSettings = field(default_factory=CampaignSettings)
    recording: RecordingSettings = field(default_factory=RecordingSettings)
    unreached: Literal["neutral", "hold"] = "neutral"
    """How the check ends when all that remains is a changed kernel that was not measured."""
    severities: dict[str, Severity] = field(default_factory=dict)
    """The severity of a kind of finding, in place of its usual one."""

    def __post_init__(self) -> None:
        catalogue.known_kinds(self.severities)


def parse_policy(content: bytes, source: str) -> Policy:
    from rules.settings_file import load  # slow to import, and many repositories have no policy

    return load(Policy, content, source)


def read_policy(repo: Repository, trusted: str, default: Policy | None = None) -> Policy:
    """The policy at the commit `trusted`, or `default` if it has none."""
    found = repo.files(trusted, [POLICY_PATH, _MISNAMED])
    if blob := found.get(POLICY_PATH):
        return parse_policy(repo.blobs([blob])[blob], POLICY_PATH)
    if _MISNAMED in found:  # to run on the defaults would pass what it says to measure
        raise InputError(f"{_MISNAMED} is not read; rename it to {POLICY_PATH}")
    return default or Policy()
