"""A campaign that has gone wrong between its pull requests, and ways to audit it."""

import json
import os

from bot.audit import audit, local
from bot.audit.cache import Cache
from bot.gate.policy import read_policy
from rules.git import Repository
from tests.support.stacks import function, lines, pull

GEMV = "kernels/gemv.cu"
_STORE = "    out[row + y] = sums[y];\n"
_GEMV = f"""\
__global__ void gemv(float* out, const float* in, int rows) {{
  constexpr int TILE = 2;
  int row = (blockIdx.x * blockDim.x + threadIdx.x) * TILE;
  float sums[TILE];
  accumulate(sums, in, row);
  __syncthreads();
  for (int y = 0; y < TILE; ++y) {{
{_STORE}  }}
}}
"""
START = {GEMV: _GEMV, "README.md": "Kernels.\n", ".github/kernelgate.yml": "campaigns:\n  fields: [Row]\n"}
GUARDED = {GEMV: _GEMV.replace(_STORE, f"    if (row + y < rows) {_STORE.lstrip()}")}
WIDER = {GEMV: _GEMV.replace("TILE = 2", "TILE = 4")}
ROW = "Row: DECODE-200"


def provider(own):
    """Two authors' takes on the same two new files."""
    return {
        "kernels/packed_dot.cu": function("packed_dot", lines("unpack") + lines(own, 6)),
        "tests/packed_dot_test.cc": function("test_packed_dot", lines("expect") + lines(f"{own}_case", 6)),
    }


def branch(repo, number, *commits, start="main", **fields):
    """A pull request of these commits. `main` is checked out again afterwards."""
    repo.branch(f"branch-{number}", start)
    heads = [repo.commit(files, f"Step {step} of {number}") for step, files in enumerate(commits)]
    repo.checkout("main")
    return pull(number, heads[-1], **fields)


def build(repo):
    """1 is the base that never landed, 2 rests on it, 3 holds a second copy of it, and 4 guards what 3 widens."""
    repo.commit(START)
    return [
        branch(repo, 1, provider("first"), state="closed", body=ROW),
        branch(repo, 2, {"kernels/fused.cu": function("fused")}, start="branch-1", body=f"{ROW}\n\nDepends on #1."),
        branch(repo, 3, provider("second"), WIDER, body=f"{ROW}\n\nDepends on #1 (the provider)."),
        branch(repo, 4, GUARDED),
        branch(repo, 5, {"README.md": "Kernels, and more.\n"}),
    ]


def as_listed(prs):
    """What `gh pr list --json` prints."""
    names = {"base_ref": "baseRefName", "head_ref": "headRefName", "head": "headRefOid"}
    keys = ("number", "title", "body", *names)
    rows = [{**{names.get(key, key): getattr(pr, key) for key in keys}, "state": pr.state.upper()} for pr in prs]
    return json.dumps(rows)


def audited(repo, prs, progress=lambda line: None, **options):
    opened = Repository(repo.path)
    snapshot = local.read_snapshot(opened, "main", prs, read_policy(opened, opened.resolve("main")))
    return audit.run(snapshot, Cache(repo.path.parent / "cache"), progress, **options)


def die(snapshot):
    os._exit(1)


def process_id(snapshot):
    return os.getpid()
