import random

import pytest

from rules.stack.references import named

URL = "https://github.com/acme/kernels/pull"


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Stacked PRs:\n * #9\n * __->__#8\n * #12\n * #6\n\n\n--- --- ---\n\n* #99", "#12 #6"),
        ("Stacked PRs:\n\n• ->[a] top #9\n• [b] undo #3 for now #8\n• [c] 2 more #7\n\n---\n", "#8 #7"),
        ("Stack from [ghstack](https://example.com) (oldest at bottom):\r\n* #3\r\n* __->__ #2\r\n* #1\r\n", "#1"),
        ("Stack from ghstack:\n* **#5 Mine**\n* #4 Follow up on #2", "#4"),
        ("Stacked PRs:\n * #9\n * __->__#8\n\nNotes:\n* #4", ""),
        ("Stacked PRs:\n * #9\n * #8", ""),
        ("**Stack**:\n- #31\n- #30 ⬅\n- #29\n- #27\n\n⚠️ *Part of a stack*", "#29 #27"),
        ("**Stack**:\n- Tile the loop #3\n- Pack a -> b #5 ⬅️\n- Redo #1 with masks #8", "#8"),
        ("**Stack**:\n- #31\n- #30 ⬅", ""),
        ("## Stack\n\n1. #4\n2. #5\n3. #6 👈 this PR\n4. #7", "#5 #4"),
        ("Stacked PRs:\n- [x] #3 <-- This PR\n- [ ] #6", ""),
        ("PR stack:\n- #7\n- #6 (this PR)\n- #5", "#5"),
        ("Stack:\n- #7\n- this one <-", ""),
        ("It does not work alone and depends on #5.", "#5"),
        ("Depends on #12 (the provider, see #3).", "#12"),
        ("**Depends on:** #1, #2 and PR #3", "#3 #2 #1"),
        ("depends on #1 (a), and #2. Closes #7", "#2 #1"),
        ("Depends on:\n- [ ] #4 the loader\n- [x] #5\n\nSee #6", "#5 #4"),
        ("- Depends on #4\n- #5 is related", "#4"),
        (f"Depends-On: {URL}/7\nDepends-On: <{URL}/8/files>", "acme/kernels#8 acme/kernels#7"),
        (f"Stacked on top of [the loader]({URL}/7). Blocked by Other/Repo#2", "other/repo#2 acme/kernels#7"),
        ("This no longer depends on #4, and doesn't depend on #5.", ""),
        ("#7 depends on #4. See #8, which depends on #5.", ""),
        ("<!-- e.g. Depends on #1 -->\n```\nDepends on #2\n```\n> Depends on #3\n~~Depends on #4~~", ""),
        ("Depends on the 2-3 earlier steps. The speed depends on the shape, see #5.", ""),
        ("Depends on https://github.com/acme/kernels/issues/5", ""),
    ],
)
def test_named(description, expected):
    assert " ".join(map(str, named(description))) == expected


def test_any_text_gives_only_numbers_that_it_holds():
    pieces = ["Depends on ", "Stacked PRs:\n", "* ", "__->__", "#12", "#7", URL, "/12", "\n", "```", "<!--", "(", ", "]
    chance = random.Random(4)
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=12))
        assert all(str(reference.number) in text for reference in named(text))
