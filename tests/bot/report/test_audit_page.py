from dataclasses import replace

import pytest

from bot.audit.report import page, today
from rules.finding import Finding
from tests.support import campaign
from tests.support.repos import Repo


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("audit") / "repo")
    repo.commit(campaign.START)
    return campaign.audited(repo, [campaign.branch(repo, 1, campaign.WIDER)])


@pytest.mark.parametrize(("waived", "what"), [((), "Look at the lost check in #1"), (("G-1",), "Review and land #1")])
def test_a_lost_check_is_not_offered_for_landing_until_it_is_waived(audit, waived, what):
    lost = Finding("G-1", "guards", "barrier", "warning", "A barrier is gone.", "Restore it.")
    pr = replace(audit.prs[0], findings=(lost,), waived=waived, unchecked="")
    (table,) = today.actions(replace(audit, prs=(pr,)))
    assert [row.cells[1] for row in table.rows] == [what]


def test_the_page_folds_a_long_table_and_leaves_out_an_empty_column(audit):
    html = page.render(replace(audit, prs=tuple(replace(audit.prs[0], number=n) for n in range(1, 41))))
    assert html.count("<summary>30 more</summary>") == 1
    assert "Makes way for" not in html
