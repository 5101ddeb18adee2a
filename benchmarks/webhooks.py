"""How soon a webhook leads to a static verdict on an idle server, and how soon webhooks are answered on a busy one.

    python -m benchmarks.webhooks [--rate 50] [--seconds 30] [--pulls 20] [--functions 100]

It needs the development dependencies. GitHub is the loopback stand-in, on the same cores. Each pull request edits a
CUDA file of its own and loses a check there, so each webhook leads to a fetch, a review and a comparison with what
GitHub shows.
"""

import argparse
import http.client
import json
import math
import multiprocessing
import os
import re
import statistics
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.support import kernels
from tests.support.github.service import GitHub
from tests.support.server import Server

_P99_TARGET, _VERDICT_TARGET = 0.1, 3.0  # seconds


def source(file: int, functions: int, edited: bool) -> dict[str, str]:
    """An edit changes every tenth launch, and loses the first one's check."""
    parts = []
    for index in range(functions):
        text = kernels.UNCHECKED if edited and not index else kernels.CHECKED
        text = text.replace("256", "128").replace("255", "127") if edited and not index % 10 else text
        parts.append(text.replace("scale", f"scale_{file}_{index}"))
    return {f"kernels/scale_{file}.cu": "\n".join(parts)}


def seconds_to_verdict(server: Any, project: Any, files: dict[str, str]) -> float:
    server.github.held = []
    pull = project.open_pull(files)
    started = time.monotonic()
    server.github.release()
    while not pull.conclusion:
        time.sleep(0.01)
    seconds = time.monotonic() - started
    assert "launch-check" in pull.summary
    server.settle()
    return seconds


def send(port: int, signed: list[tuple[bytes, str]], rate: float, count: int) -> list[tuple[int, float]]:
    """Each on a new connection, as GitHub does, and timed from when it was due, so a slow answer hides no others."""

    def post(index: int, due: float) -> tuple[int, float]:
        body, signature = signed[index % len(signed)]
        headers = {"X-GitHub-Event": "pull_request", "X-GitHub-Delivery": str(uuid.uuid4())}
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("POST", "/webhook", body, headers | {"X-Hub-Signature-256": signature})
        status = connection.getresponse().status
        connection.close()
        return status, time.monotonic() - due

    with ThreadPoolExecutor(200) as threads:
        started, answers = time.monotonic(), []
        for index in range(count):
            due = started + index / rate
            time.sleep(max(0, due - time.monotonic()))
            answers.append(threads.submit(post, index, due))
    return [answer.result() for answer in answers]


def reviews(server: Any) -> int:
    counts = re.findall(r"^kernelgate_checks_total\S* (\S+)", server.get("/metrics"), re.MULTILINE)
    return int(sum(map(float, counts)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"rate": 50, "seconds": 30, "pulls": 20, "functions": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    numbers, load = range(arguments.pulls), os.getloadavg()[0]
    with (
        # The sender has a process of its own, so that the stand-in's work does not count as the server's.
        multiprocessing.get_context("spawn").Pool(1) as sender,
        TemporaryDirectory() as folder,
        GitHub(Path(folder, "github")) as github,
        Server(github, Path(folder, "server"), afresh=True) as server,
    ):
        files = {path: text for n in numbers for path, text in source(n, arguments.functions, False).items()}
        project = github.create_repository(files)
        verdicts = [seconds_to_verdict(server, project, source(n, arguments.functions, True)) for n in numbers]

        github.held = []
        bodies = [json.dumps(pull.edit("Reworded.").payload).encode() for pull in project.pulls.values()]
        signed, before = [(body, github.sign(body)) for body in bodies], reviews(server)
        answers = sender.apply(send, (server.port, signed, arguments.rate, arguments.rate * arguments.seconds))
        meanwhile, ended = reviews(server) - before, time.monotonic()
        server.settle()
        drained = time.monotonic() - ended
        right = sum(pull.conclusion == "failure" and len(pull.comments) == 1 for pull in project.pulls.values())

    times, accepted = sorted(seconds for _, seconds in answers), sum(status == 202 for status, _ in answers)
    p99, median = times[math.ceil(0.99 * len(times)) - 1], statistics.median(verdicts)
    lines = next(iter(files.values())).count("\n")
    print(f"{os.cpu_count()} cores, load {load:.1f} at first; {arguments.pulls} pull requests on {lines}-line files")
    print(f"idle: webhook to verdict median {median:.2f} s, first {verdicts[0]:.2f} s, longest {max(verdicts):.2f} s")
    print(f"busy: {accepted} of {len(times)} accepted at {arguments.rate} a second, during {meanwhile} reviews")
    print(f"  median {statistics.median(times) * 1e3:.0f} ms, p99 {p99 * 1e3:.0f} ms, longest {times[-1] * 1e3:.0f} ms")
    print(f"  the queue was empty {drained:.0f} s later, with {right} of {arguments.pulls} verdicts right")
    is_whole = (accepted, right) == (len(times), arguments.pulls)
    return int(not (is_whole and p99 < _P99_TARGET and median < _VERDICT_TARGET))


if __name__ == "__main__":
    sys.exit(main())
