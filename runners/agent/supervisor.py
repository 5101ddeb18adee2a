"""The agent's trusted process: takes a device, sets up containment, and runs a job's tasks one by one."""

import os
import platform
from pathlib import Path
from typing import Any

from runners.agent import descendants, devices, files, link, locks, memory, settings, task_limits, tasks, visibility
from runners.agent.builds import Builds, toolchain
from runners.agent.devices import Device
from runners.agent.errors import Fault
from runners.agent.sandbox import Bubblewrap, Mount, Sandbox, Uncontained, Wrapper
from runners.agent.settings import AgentSettings
from runners.agent.workspace import Bench


def main(opening: dict[str, Any]) -> None:
    with link.reporting():
        site = settings.from_json(opening["settings"])
        if job := opening["job"]:
            _run(job, site, link.Link(opening.get("staged_parcel")))
        else:
            found = devices.every(site.gpus)
            link.emit("cards", cards=[{"name": device.name, "arch": device.arch} for device in found])


def _run(job: dict[str, Any], site: AgentSettings, connection: link.Link) -> None:
    folder = files.private_folder(Path(site.folder or f"/var/tmp/kernelgate-{os.getuid()}").expanduser())
    candidates = _candidates(job, site)
    device = locks.acquire(candidates, folder, connection, patience=job["patience"], background=job["background"])
    if not device:
        link.emit("busy")
        return
    sandbox = _sandbox(job, site, device, folder)
    environment = _environment(site, device, sandbox)
    device = devices.alone(device) if isinstance(sandbox, Bubblewrap) else device
    link.emit("started", card={"name": device.name, "arch": device.arch}, environment=environment)
    descendants.adopt_orphans()
    # The lock makes this folder ours, along with whatever a killed job has left in it.
    slot = folder / f"job-{platform.node()}-{device.id}"
    files.delete(slot)
    slot.mkdir()
    try:
        connection.receive_parcel(slot / "parcel.zip")
        builds = _builds(job, site, device, sandbox, slot)
        bench = Bench(
            device, sandbox, site.limits, slot / "parcel.zip", job["trees"], builds, slot / "task", link.progress
        )
        for task in job["tasks"]:
            link.emit("outcome", **task_limits.run(tasks.load(task["description"]["kind"]), task, bench, connection))
    finally:
        files.delete(slot)
    link.emit("done")


def _candidates(job: dict[str, Any], site: AgentSettings) -> list[Device]:
    if not job["gpu"]:
        return [devices.processor()]
    found = [gpu for gpu in devices.gpus(site.gpus) if not job["names"] or gpu.name in job["names"]]
    if not found:
        raise Fault(f"it shows no {' or '.join(job['names']) or 'GPU'} now; run `kernelgate doctor`")
    return found


def _sandbox(job: dict[str, Any], site: AgentSettings, device: Device, folder: Path) -> Sandbox:
    if site.wrapper:
        return Wrapper(site, device, folder)
    if site.run_pr_code_uncontained:
        return Uncontained(site)
    try:
        return Bubblewrap(site, device, [folder, *map(Path, job["hidden"])])
    except Fault as error:
        if not job["attended"]:
            raise Fault(
                f"{error}. Pull requests' code is not run without it, unless the runner has a `wrapper`"
                " or `run_pr_code_uncontained: true`"
            ) from None
        link.progress(f"notice: the code runs UNCONTAINED, with your account's rights, because {error}")
        return Uncontained(site)


def _builds(job: dict[str, Any], site: AgentSettings, device: Device, sandbox: Sandbox, slot: Path) -> Builds:
    """A server keeps builds past their job only under bubblewrap, which is known to keep a job away from them.

    Nor can we see when a wrapper's image changes, which would pit an old compiler's base against a new one's head.
    """
    lasting = isinstance(sandbox, Bubblewrap) or (isinstance(sandbox, Uncontained) and job["attended"])
    env, seen_at = visibility.environment(site), str(sandbox.path(Mount("tree", slot)))
    circumstances = [device.name, device.driver, env, site.mounts, toolchain(env), seen_at]
    return Builds((slot.parent if lasting else slot) / "builds", circumstances)


def _environment(site: AgentSettings, device: Device, sandbox: Sandbox) -> dict[str, str]:
    gpu = {"device": device.id, "driver": device.driver} if device.is_gpu else {}
    return {
        "containment": sandbox.name,
        "seccomp": sandbox.seccomp,
        "memory limit": "left to the wrapper" if site.wrapper else _memory_limit(site),
        **{name: value for name, value in gpu.items() if value},
    }


def _memory_limit(site: AgentSettings) -> str:
    limit = memory.limit(site.limits)
    return f"{limit // settings.MIB} MiB" if limit else "off: /proc/meminfo cannot be read"
