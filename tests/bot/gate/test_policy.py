import codecs
import random

import pytest

from bot.gate.policy import Policy, parse_policy, read_policy
from rules.errors import InputError
from rules.git import Repository

CLEAN = """\
ignore: ["third_party/**"]
benchmarks:
  softmax:  # é
    paths: ["kernels/softmax/**"]
    case: bench/softmax.py
    shapes: [{rows: 512, scale: 1e-3}]
    tolerance: {rtol: 1e-2, atol: 1E-3}
"""
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        f"---\n\n{CLEAN}guards:\n  # nothing yet\n\n".encode(),
    ],
)
def test_a_file_as_people_save_it(content):
    policy = parse_policy(content, "policy")
    assert policy == parse_policy(CLEAN.encode(), "policy")
    assert policy.benchmarks["softmax"].shapes == ({"rows": 512, "scale": 0.001},)
    assert policy.benchmarks["softmax"].tolerance.atol == 0.001


def test_an_empty_file_is_the_default():
    assert parse_policy(b"# later\n", "policy") == Policy()


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (CLEAN.replace("benchmarks", "benchmark"), "line 2: unknown key `benchmark`; did you mean `benchmarks`"),
        (CLEAN.replace("paths", "Paths"), "line 4: unknown key `benchmarks.softmax.Paths`; did you mean `paths`"),
        (CLEAN.replace("atol", "abstol"), "line 7: .*did you mean `atol`"),
        (CLEAN.replace('    paths: ["kernels/softmax/**"]\n', ""), "line 3: `benchmarks.softmax` lacks `paths`"),
        (CLEAN.replace("    case: bench/softmax.py\n", ""), "line 3: .*either `case` or `command`"),
        (CLEAN.replace("1e-2", "-1"), "line 7: `benchmarks.softmax.tolerance.rtol`: it should be greater"),
        (CLEAN.replace("1e-2", ".nan"), "line 7: `benchmarks.softmax.tolerance.rtol`"),
        (CLEAN + "ignore: []\n", "line 8: key `ignore` is given twice"),
        (CLEAN + "mode: quiet\n", "line 8: `mode`: it should be 'enforce' or 'advisory'"),
        ("ignore: vendor/**", "line 1: `ignore` should be a list"),
        ("ignore: [*.cu]", "line 1: .*quote a value that starts with"),
        ("benchmarks:\n\ta: 1", "line 2: "),
        ("benchmarks: {a: {paths: [x], case: y, shapes: [{n: [8, 8]}]}}", "shapes.0.n` should be one number"),
        ("- a", "should hold `key: value` entries"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("mode: !!bool 3", "a value that YAML cannot read"),
        ("mode: !!timestamp x", "a value that YAML cannot read"),
        ('mode: "\\Uffffffff"', "a value that YAML cannot read"),
        (BOMB, "expands to more than"),
        ("a: &a [*a]", "expands to more than"),
        ("[" * 5000, "nested too deeply"),
        ("#" * 300_000, "larger than 256 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_its_line_and_cause(content, error):
    with pytest.raises(InputError, match=error):
        parse_policy(content.encode(), "policy")


def test_a_policy_under_the_other_extension_is_not_taken_for_none(repo):
    commit = repo.commit({".github/kernelgate.yaml": CLEAN})
    with pytest.raises(InputError, match=r"rename it to \.github/kernelgate\.yml"):
        read_policy(Repository(repo.path), commit)


def test_a_damaged_file_loads_or_is_refused_with_its_name():
    chance = random.Random(0)
    pieces = [*"\n\t :-[]{},&*!?|>#'\"0", "<<: ", "!!int ", "!!timestamp ", "!!binary ", "2026-13-45", "null", "0x_"]
    for _ in range(150):
        text = list(CLEAN)
        for _ in range(chance.randint(1, 3)):
            text.insert(chance.randrange(len(text)), chance.choice(pieces))
        try:
            assert isinstance(parse_policy("".join(text).encode(), "policy"), Policy)
        except InputError as error:
            assert str(error).startswith("policy")
