"""A small kernel repository for tests of the App, and changes to it."""

import json

KERNEL, COST, POLICY = "kernels/scale.cu", "fast/cost.txt", ".github/kernelgate.yml"
CLAIM = "This makes it 2x faster."

_CHECK = "  CUDA_CHECK(cudaGetLastError());\n"
CHECKED = f"""\
__global__ void scale(float* x, float factor, int n) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}}

void launch_scale(float* x, float factor, int n) {{
  scale<<<(n + 255) / 256, 256>>>(x, factor, n);
{_CHECK}}}
"""
UNCHECKED = CHECKED.replace(_CHECK, "")
CHECK_LINE = CHECKED.splitlines(keepends=True).index(_CHECK) + 1

# It prints the time that it is told to, so the first look settles it. With `fast/slow` there, it never ends.
_BENCHMARK = {
    "paths": ["fast/**"],
    "command": f"if [ -e fast/slow ]; then sleep 600; fi; cat {COST}",
    "format": "pattern",
    "pattern": r"cost: (?P<value>\d+)",
    "unit": "ms",
    "device": "cpu",
    "processes": 2,
    "check": "self",
}


def policy(**settings):
    return {POLICY: json.dumps({"benchmarks": {"cost": _BENCHMARK}, **settings}, indent=2)}


def files(**settings):
    return {KERNEL: CHECKED, COST: "cost: 100\n", "README.md": "Kernels.\n", **policy(**settings)}


def harmless(text="More."):
    return {"README.md": f"Kernels. {text}\n"}


LOSES_CHECK = {KERNEL: UNCHECKED}
RESTORES_CHECK = {KERNEL: f"// Scales in place.\n{CHECKED}"}
FASTER = {COST: "cost: 40\n"}
BARELY_FASTER = {COST: "cost: 90\n"}
ENDLESS = {**FASTER, "fast/slow": ""}
