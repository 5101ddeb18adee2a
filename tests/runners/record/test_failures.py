"""What is said of an error, in one line."""

import pytest

from runners.agent.case.inside import failures

QUOTE = "at 3:8:\ndef kernel(x):\n    y = x * STEP\n        ^\n"


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyError(), "KeyError"),
        (ValueError("no such mode\n  try another"), "ValueError: no such mode"),
        (AssertionError("\nNot equal\n\nMismatched: 3"), "AssertionError: Not equal"),
        (caused(ValueError("no such mode"), KeyError("x")), "ValueError: no such mode"),
        (caused(own := ValueError("again"), own), "ValueError: again"),
        (TypeError(QUOTE + "NameError('STEP')"), "TypeError: at 3:8: NameError('STEP')"),
        (caused(TypeError(QUOTE), TypeError(QUOTE + "NameError('STEP')")), "TypeError: at 3:8: NameError('STEP')"),
        (caused(TypeError(QUOTE), ValueError("not a power of 2")), "TypeError: at 3:8: ValueError: not a power of 2"),
    ],
)
def test_a_summary_gives_the_reason_and_not_the_quoted_source(error, said):
    assert failures.summary(error) == said
