"""A runner, as config.yml describes it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Gt, Interval

from runners.agent.settings import AgentSettings


@dataclass(frozen=True, kw_only=True)
class RunnerSettings(AgentSettings):
    backend: Literal["local", "ssh", "slurm"] = "local"
    python: str | None = None
    """The runner's Python, 3.10 or later. By default the one that kernelgate runs in, or `python3` on another host."""
    host: str | None = None
    """`user@name`, or an alias from the SSH config. For Slurm, a login node; without it, this machine submits."""
    port: Annotated[int, Interval(ge=1, le=65535)] | None = None
    identity_file: str | None = None
    known_hosts: str | None = None
    """The file that holds the host's key, if not OpenSSH's own. A host whose key is unknown is refused."""
    gres: str = "gpu:1"
    """What a Slurm job that needs a GPU asks for. Empty on a cluster without GPUs."""
    card: str | None = None
    """The GPU's name, where its driver gives a generic one. For Slurm, it also saves the short job that finds out."""
    sbatch_options: tuple[str, ...] = ()
    """Such as `--partition=gpu`."""
    shared_folder: str = "~/.cache/kernelgate/batch"
    """Where Slurm jobs are staged. The login and compute nodes must all see it."""
    queue_timeout: Annotated[float, Gt(0)] = 6 * 3600
    """The seconds that a job may wait for a device."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend == "ssh" and not self.host:
            raise ValueError("an `ssh` runner needs a `host`")
        if self.backend == "local" and self.host:
            raise ValueError("a runner with a `host` needs `backend: ssh` or `backend: slurm`")
        if self.backend != "slurm" and self.sbatch_options:
            raise ValueError("`sbatch_options` needs `backend: slurm`")
