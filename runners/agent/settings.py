"""The settings that take effect on the runner itself."""

from dataclasses import astuple, dataclass, field, fields
from typing import Any

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    disk_mb: int = 20 * 1024
    """What one task's trees, builds and caches may take."""
    output_mb: int = 32
    """What one process may print."""
    processes: int = 1024
    """How many processes one task may have at a time."""
    memory_mb: int | None = None
    """What one task's processes may hold together, GPU memory aside. By default, 80% of the machine's."""

    def __post_init__(self) -> None:
        if any(limit is not None and limit < 1 for limit in astuple(self)):
            raise ValueError("each limit must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    folder: str | None = None
    """Where jobs, locks and cached builds go on the runner. By default /var/tmp/kernelgate-UID."""
    gpus: tuple[int, ...] | None = None
    """The indexes of the GPUs that jobs may use. By default, all."""
    env: dict[str, str | int] = field(default_factory=dict)
    """Variables to set for every build, test and benchmark."""
    mounts: tuple[str, ...] = ()
    """More folders that contained code may read, such as a toolchain or model weights."""
    limits: Limits = Limits()
    wrapper: tuple[str, ...] = ()
    """The site's own container command, to use in place of bubblewrap."""
    wrapper_stop: tuple[str, ...] = ()
    """Ends the container called `{name}`, for an engine whose containers outlive its client."""
    wrapper_python: str = "python3"
    """The Python inside the wrapper's container."""
    run_pr_code_uncontained: bool = False
    """Run pull requests' code with all the rights of the runner's account."""

    def __post_init__(self) -> None:
        if self.wrapper and self.run_pr_code_uncontained:
            raise ValueError("give either `wrapper` or `run_pr_code_uncontained`")
        for path in (*self.mounts, self.folder or "/"):
            if not path.startswith(("/", "~")):
                raise ValueError(f"`{path}` should be an absolute path on the runner")


def from_json(data: dict[str, Any]) -> AgentSettings:
    known = {entry.name: data[entry.name] for entry in fields(AgentSettings)}
    return AgentSettings(**{**known, "limits": Limits(**data["limits"])})
