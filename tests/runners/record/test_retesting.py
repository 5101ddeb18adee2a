"""What three runs of a test say of a change. tests/bot/recording has real ones."""

import pytest

from runners.agent.record.retesting import judge


@pytest.mark.parametrize(
    ("first", "again", "on_base", "expected"),
    [
        ("failed", "failed", "passed", "failed"),
        ("failed", "failed", "cut off", "failed"),
        ("failed", "failed", "failed", None),
        ("failed", "passed", "passed", None),
        ("skipped", "skipped", "passed", "skipped"),
        ("failed", "starved", "starved", "unfinished"),
        ("starved", "failed", "passed", "unfinished"),
        ("starved", "starved", "passed", "unfinished"),
        ("starved", "starved", "starved", None),
        ("cut off", "cut off", "cut off", "unfinished"),  # as after a hang that has used up the task's time
    ],
)
def test_only_two_failures_block_and_only_the_base_s_own_trouble_excuses(first, again, on_base, expected):
    assert judge(first, again, on_base) == expected
