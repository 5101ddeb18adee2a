"""Nothing hides a change, and what cannot be read is said."""

import codecs
import random

import pytest

from rules.guards.analysis import pair
from rules.matching import sources
from rules.source.files import MOST_BYTES
from tests.support.guards import Special

CHECK = "  CUDA_CHECK(cudaGetLastError());\n"
CUDA = f"// café\nvoid run(float* x) {{\n  scale<<<1, 32>>>(x);\n{CHECK}  done(x);\n}}\n"
ASSERT = "    assert x.ndim == 2\n"
PYTHON = f"# café\ndef run(x):\n    x = x.contiguous()\n{ASSERT}    return scale(x)\n"
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "Latin-1": lambda text: text.encode("latin-1"),
    "NUL": lambda text: text.replace("café", "\0").encode(),
    "form feed": lambda text: text.replace("café", "\f\u2028").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


def places(findings):
    return [(finding.kind, finding.path, finding.line) for finding in findings]


@pytest.mark.parametrize("saved", SAVED)
def test_however_a_file_is_saved(bench, saved):
    save = SAVED[saved]
    before = {"a.cu": save(CUDA), "b.py": save(PYTHON)}
    after = {"a.cu": save(CUDA.replace(CHECK, "")), "b.py": save(PYTHON.replace(ASSERT, ""))}
    assert places(bench.findings(before, after)) == [("launch-check", "a.cu", 4), ("refusal", "b.py", 4)]
    assert bench.findings({"a.cu": CUDA, "b.py": PYTHON}, before) == []


@pytest.mark.parametrize("path", ["é/核.cu", 'a b/"c" b/d.cu', "\udce9.cu", "-x\n*.hip", "K.CU", "k.cu.in"])
def test_whatever_it_is_called(bench, path):
    assert places(bench.findings({path: CUDA}, {path: CUDA.replace(CHECK, "")})) == [("launch-check", path, 4)]


@pytest.mark.parametrize(
    "after",
    [
        {"a.cu": None, "moved/b.hip": CUDA.replace(CHECK, "")},
        {"a.cu": CUDA.replace(CHECK, ""), ".gitattributes": "*.cu binary -diff linguist-generated\n"},
        {"a.cu": CUDA.replace(CHECK, ""), "link.cu": Special("120000", "a.cu"), "sub.cu": Special("160000", "1" * 40)},
        {"a.cu": Special("100755", CUDA.replace(CHECK, ""))},
        {"a.cu": CUDA.replace(CHECK, ""), **{f"gen/{n}.cu": f"int x{n};\n" for n in range(2000)}},
    ],
    ids=["renamed", "attributes", "beside links", "mode", "thousands of files"],
)
def test_whatever_else_changes(bench, after):
    assert places(bench.findings({"a.cu": CUDA}, after)) == [("launch-check", "a.cu", 4)]


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("a.cu", Special("120000", "elsewhere.txt"), "link"),
        ("a.cu", Special("160000", "1" * 40), "submodule"),
        ("a.cu", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "LFS"),
        ("a.cu", CUDA.encode("utf-16"), "UTF-16"),
        ("a.cu", CUDA.encode("utf-16-le"), "not text"),
        ("a.cu", CUDA + " " * MOST_BYTES, "over 4 MiB"),
        ("a.cu", CUDA.replace("done(x);", "{"), "never closed"),
        ("a.cu", CUDA.replace("  scale", "/* scale"), "never closed"),
        ("a.cu", CUDA.replace("cudaGetLastError()", "(" * 3000 + "0" + ")" * 3000), "nested"),
        ("a.cu", CUDA.replace(CHECK, "if (x) {" * 3000 + "}" * 3000), "nested"),
        ("a.cu", "#if A\n" * 3000 + CUDA, "`#if` branches"),
        ("a.cu", CUDA.replace(CHECK, "a;" * 10_001), "10,000 statements"),
        ("a.cu", CUDA.replace(CHECK, 'R"(' * 100_000), "never closed"),
        ("b.py", PYTHON.replace("(x):", "(x:"), "not valid Python"),
        ("b.py", PYTHON.replace("x.ndim", "-" * 5000 + "x"), "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_cannot_be_analysed_is_reported(bench, path, content, reason):
    before = {"a.cu": CUDA, "b.py": PYTHON, "c.cu": CUDA.replace("run", "other")}
    *lost, unread = bench.findings(before, {path: content, "c.cu": before["c.cu"].replace(CHECK, "")})
    assert (unread.rule, unread.kind, unread.severity, unread.path) == ("policy", "not-analysed", "warning", path)
    assert reason in unread.message
    assert places(lost) == [("launch-check", "c.cu", 4)]


@pytest.mark.parametrize(
    ("module", "limit"),
    [(sources, "MOST_BYTES_IN_ALL"), (sources, "SECONDS_FOR_A_CHANGE"), (pair, "SECONDS_FOR_A_FUNCTION")],
)
def test_a_change_past_a_limit_is_reported(bench, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, -1)
    assert places(bench.findings({"a.cu": CUDA}, {"a.cu": CUDA.replace(CHECK, "")})) == [("not-analysed", "a.cu", None)]


def test_excluded_paths_are_left_alone(bench):
    before, after = {"old/a.cu": CUDA, "old/b.py": PYTHON}, {"old/a.cu": CUDA.replace(CHECK, ""), "old/b.py": "def ("}
    assert bench.findings(before, after, exclude=("old/**",)) == []


def test_garbled_source_never_trips_the_analysis(bench):
    rng = random.Random(3)
    pieces = [*"()[]<>,;.=!&*?:-", "<<<", "if", "else", "return", "assert", "CHECK(", "[&]", "1e-3", "atol", '"', "\n"]

    def garbled(source):
        parts = source.split(" ")
        for _ in range(3):
            parts.insert(rng.randrange(3, len(parts)), rng.choice(pieces))
        return " ".join(parts)

    kinds = {"k{}.cu": CUDA, "tests/k{}.cu": CUDA.replace("void run(", "TEST("), "k{}.py": PYTHON}
    before, after = ({path.format(n): garbled(kinds[path]) for path in kinds for n in range(60)} for _ in range(2))
    found = bench.findings(before, after)
    assert found
    assert not [finding.message for finding in found if "fault in kernelgate" in finding.message]
