"""Stands between the connection and Slurm, on a node from which jobs can be submitted.

It stages the job in a shared folder, submits it, passes on what it prints, and cancels it when the connection ends.
"""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from runners.agent import files, link, start
from runners.agent.errors import Fault

_POLL = 0.1
# Seconds. The output shows a proper end, so the controller is asked only about other ends, and ever less often.
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 60
_ABANDONED = 24 * 3600  # seconds since a staging folder was last touched
_UNANSWERED = 300  # seconds for which Slurm's controller may be away
_FLUSH = 60  # seconds that a network file system may take to show a finished job's output
_UNDER_WAY = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING")


def main(opening: dict[str, Any]) -> None:
    with link.reporting():
        settings, job, connection = opening["settings"], opening["job"], link.Link()
        shared = files.private_folder(Path(settings["shared_folder"]).expanduser())
        _sweep(shared)
        with TemporaryDirectory(dir=shared, prefix="batch-") as name:
            folder = Path(name)
            if job:
                connection.receive_parcel(folder / "parcel.zip")
            staged = {**opening, "entry": "runners.agent.supervisor", "staged_parcel": str(folder / "parcel.zip")}
            (folder / "opening.json").write_text(json.dumps(staged))
            (folder / "output").touch()
            number, cluster = _submit(folder, settings, job)
            try:
                link.progress(f"submitted as Slurm job {number}")
                _follow(number, cluster, folder / "output", connection)
            finally:
                _slurm("scancel", "--quiet", *cluster, number)


def _sweep(shared: Path) -> None:
    """Remove the trees of a job whose login node went down."""
    for folder in shared.glob("batch-*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > _ABANDONED:
                files.delete(folder)


def _slurm(*argv: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(argv, input=stdin, capture_output=True, text=True)
    except FileNotFoundError:
        raise Fault(f"{argv[0]} is not on the PATH; set `host` to one of the cluster's login nodes") from None


def _submit(folder: Path, settings: dict[str, Any], job: dict[str, Any] | None) -> tuple[str, list[str]]:
    """The job's number, and the option that names its cluster. Without that, the number may be another job's."""
    options = ["--parsable", "--job-name=kernelgate", "--nodes=1", "--no-requeue", "--chdir=/"]
    options += [f"--output={folder / 'output'}", "--open-mode=append"]
    options += [f"--time={math.ceil(job['seconds'] / 60) if job else 2}"]
    if settings["gres"] and (not job or job["gpu"]):
        options.append(f"--gres={settings['gres']}")
    if job and job["background"]:
        options.append("--nice=1000")
    command = shlex.join([sys.executable, "-c", start.COMMAND])
    script = f"#!/bin/sh\nexec {command} < {shlex.quote(str(folder / 'opening.json'))}\n"
    done = _slurm("sbatch", *options, *settings["sbatch_options"], stdin=script)
    if done.returncode or not (number := re.search(r"^(\d+)(?:;(\S+))?$", done.stdout, re.M)):
        raise Fault(f"Slurm did not take the job ({done.stderr.strip()[-300:]}); check `gres` and `sbatch_options`")
    return number[1], [f"--clusters={number[2]}"] if number[2] else []


def _follow(number: str, cluster: list[str], output: Path, connection: link.Link) -> None:
    """The other end hangs up when it has the job's last event, and that ends this too."""
    position, last_line, state = 0, b"", "PENDING"
    asked = answered = time.monotonic()
    pause = _FIRST_PAUSE
    while True:
        # Opening it anew makes a network file system show what has been added.
        with output.open("rb") as file:
            file.seek(position)
            added = file.read(link.MAX_EVENT * 2)
        if whole := added[: added.rfind(b"\n") + 1]:
            position += len(whole)
            last_line = whole.splitlines()[-1]
            link.write(whole)
        if state not in _UNDER_WAY and (state != "COMPLETED" or time.monotonic() - answered > _FLUSH):
            said = "" if last_line.startswith(link.MARK) else last_line.decode(errors="replace")[-300:]
            raise Fault(f"Slurm job {number} ended as {state} {said}".strip())
        connection.wait(_POLL)
        if state in _UNDER_WAY and time.monotonic() - asked > pause:
            asked, pause = time.monotonic(), min(2 * pause, _LONGEST_PAUSE)
            os.utime(output.parent)
            if answer := _state(number, cluster):
                state, answered = answer, asked
            elif asked - answered > _UNANSWERED:
                raise Fault("Slurm's controller does not answer; check `scontrol ping`")


def _state(number: str, cluster: list[str]) -> str | None:
    done = _slurm("squeue", *cluster, "--noheader", "--states=all", f"--jobs={number}", "--format=%T")
    if done.returncode and "Invalid job id" not in done.stderr:
        return None
    states = re.findall(r"^[A-Z_]+$", done.stdout, re.M)  # --clusters may add a heading
    return states[0] if states else "COMPLETED"  # Slurm forgets a job soon after its end
