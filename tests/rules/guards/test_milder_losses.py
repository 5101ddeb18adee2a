"""Losses that only warn, each beside a like one that blocks."""

import pytest

from tests.support.guards import edited

PICK = """
bool size_of(Op* op, size_t& size) {
  Kernel* kernel = select(op);
  MY_ASSERT(kernel->rows > 0);
  if (op->type == F16) {
    size = kernel->rows * 2;
  } else {
    MY_ASSERT(false);
  }
  size = pad(size, kernel->rows);
  return true;
}
"""
SUPPORTS = """
bool supports(Op* op) {
  if (op->rows % 2 == 0) {
    if (op->is_remote) return false;
    if (op->type == F32) return true;
  }
  note(op);
  return false;
}
"""
RELEASE = """
__device__ void release(int* lock, float* out) {
  out[threadIdx.x] = total();
  asm volatile("fence.acq_rel.gpu;");
  atomicAdd(lock, 1);
}
"""
SCRIPT = """
def run(x, conv):
    assert hasattr(x, "scale")
    if conv is None:
        raise ImportError("install conv")
    assert x.rows % 8 == 0
    return launch(x.scale, x.rows, conv)

if __name__ == "__main__":
    y = run(sample(), None)
    assert y.error < 1e-5
    show(y)
"""
ROWS, FENCE = "MY_ASSERT(kernel->rows > 0);", 'asm volatile("fence.acq_rel.gpu;");'
PORT = "#ifdef ON_AMD\n{}\n#else\n" + FENCE + "\n#endif"
NARROWED = {"% 2 == 0": "% 2 == 0 && op->cols % 4 == 0"}
CASES = {
    "answers no": ("a.cc", PICK, {ROWS: "if (kernel->rows <= 0) return false;"}, "warning"),
    "answers yes": ("a.cc", PICK, {ROWS: "if (kernel->rows <= 0) return true;"}, "blocking"),
    "answers no to something else": ("a.cc", PICK, {ROWS: "if (!op->is_ready) return false;"}, "blocking"),
    "a last else answers no": ("a.cc", PICK, {"MY_ASSERT(false);": "return false;"}, "warning"),
    "falls to a last no": ("a.cc", SUPPORTS, NARROWED, "warning"),
    "falls to a last yes": ("a.cc", SUPPORTS.replace(";\n  return false", ";\n  return true"), NARROWED, "blocking"),
    "meets a yes on its way": ("a.cc", SUPPORTS, {"(op->is_remote)": "(g_careful) if (op->is_remote)"}, "blocking"),
    "ported": ("a.cu", RELEASE, {FENCE: PORT.format('asm volatile("s_sleep 1");')}, "warning"),
    "left out of a port": ("a.cu", RELEASE, {FENCE: PORT.format("")}, "blocking"),
    "an attribute": ("a.py", SCRIPT, {'    assert hasattr(x, "scale")\n': ""}, "warning"),
    "a package": ("a.py", SCRIPT, {'    if conv is None:\n        raise ImportError("install conv")\n': ""}, "warning"),
    "a module's own trial": ("a.py", SCRIPT, {"    assert y.error < 1e-5\n": ""}, "warning"),
    "a size": ("a.py", SCRIPT, {"    assert x.rows % 8 == 0\n": ""}, "blocking"),
}  # fmt: skip


@pytest.mark.parametrize(("path", "source", "edits", "severity"), CASES.values(), ids=CASES)
def test_severity(bench, path, source, edits, severity):
    assert [each.severity for each in bench.findings({path: source}, {path: edited(source, edits)})] == [severity]
