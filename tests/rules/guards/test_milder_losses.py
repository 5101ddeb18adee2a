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
SCRIPT = """
def run(x, conv):
    assert hasattr(x, "scale")
    if conv is None:
        raise ImportError("install conv")
    assert x.rows % 8 == 0
    if type(x).__name__ == "Packed":
        assert x.bits == 8
        x = unpack(x, x.bits)
    return launch(x.scale, x.rows, conv)

if __name__ == "__main__":
    y = run(sample(), None)
    assert y.error < 1e-5
    show(y)
"""
ROWS, NO = "MY_ASSERT(kernel->rows > 0);", "if (kernel->rows <= 0) return false;"
CASES = {
    "answers no": ("a.cc", PICK, {ROWS: NO}, "warning"),
    "answers no too late": ("a.cc", PICK, {ROWS: "", "return true;": f"{NO}\n  return true;"}, "blocking"),
    "answers no in some builds": ("a.cc", PICK, {ROWS: f"\n#ifdef CAREFUL\n{NO}\n#endif"}, "blocking"),
    "answers no in some calls": ("a.cc", PICK, {ROWS: f"if (op->is_verbose) {{ {NO} }}"}, "blocking"),
    "answers yes": ("a.cc", PICK, {ROWS: "if (kernel->rows <= 0) return true;"}, "blocking"),
    "answers no to something else": ("a.cc", PICK, {ROWS: "if (!op->is_ready) return false;"}, "blocking"),
    "a last else answers no": ("a.cc", PICK, {"MY_ASSERT(false);": "return false;"}, "warning"),
    "an attribute": ("a.py", SCRIPT, {'    assert hasattr(x, "scale")\n': ""}, "warning"),
    "a package": ("a.py", SCRIPT, {'    if conv is None:\n        raise ImportError("install conv")\n': ""}, "warning"),
    "a module's own trial": ("a.py", SCRIPT, {"    assert y.error < 1e-5\n": ""}, "warning"),
    "a class by its name": ("a.py", SCRIPT, {"assert x.bits == 8": "pass"}, "blocking"),
    "a size": ("a.py", SCRIPT, {"    assert x.rows % 8 == 0\n": ""}, "blocking"),
}  # fmt: skip


@pytest.mark.parametrize(("path", "source", "edits", "severity"), CASES.values(), ids=CASES)
def test_severity(bench, path, source, edits, severity):
    assert [each.severity for each in bench.findings({path: source}, {path: edited(source, edits)})] == [severity]
