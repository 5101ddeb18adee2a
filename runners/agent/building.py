"""Builds the trees of a comparison."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from runners.agent.result import Result
from runners.agent.workspace import Workspace


def build_trees(
    workspace: Workspace,
    command: str | None,
    trees: Sequence[str],
    arms: Mapping[str, Mapping[str, Any]],
    result: Result,
) -> list[str]:
    """The trees that can be used. A failure is reported for each side that it stops."""
    if not command:
        return list(trees)
    with ThreadPoolExecutor() as pool:
        builds = dict(zip(trees, pool.map(lambda tree: workspace.build(tree, command), trees), strict=True))
    for side, arm in arms.items():
        if (build := builds[arm["tree"]]).timed_out:
            result.report("timeout", side, "the build ran out of time; raise `timeout`", log=build.log)
        elif not build.ok:
            result.report("build-failed", side, f"the build ended with status {build.status}", log=build.log)
    return [tree for tree in trees if builds[tree].ok]
