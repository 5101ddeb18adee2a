from dataclasses import dataclass


@dataclass(frozen=True)
class GuardSettings:
    """The policy's `guards` section."""

    exclude: tuple[str, ...] = ()
    """Globs of files whose lost checks are not reported."""
    checks: tuple[str, ...] = ()
    """Macros and functions that fail on a false condition or a bad status, if neither name nor definition shows it."""
    launch_checks: tuple[str, ...] = ()
    """Macros and functions that check the last kernel launch."""
    barriers: tuple[str, ...] = ()
    """Macros and functions that are barriers, fences or waits."""
    strict: bool = False
    """Every lost check blocks until it is explained, and a refusal or a bounds guard until it is tested too."""
