"""Our threads hold no merge once their findings are gone."""

import pytest

from tests.support import kernels

OTHERS = {f"kernels/k{index}.cu": kernels.CHECKED.replace("scale", f"scale{index}") for index in range(3)}


def unchecked(*names):
    return {name: OTHERS[name].replace("  CUDA_CHECK(cudaGetLastError());\n", "") for name in names}


@pytest.mark.parametrize("contents", ["read", "write"])
def test_a_thread_ends_when_its_finding_is_fixed_or_waived(github, settle, monkeypatch, contents):
    monkeypatch.setattr(github, "contents", contents)
    github.expire_tokens()
    pull = github.create_repository(OTHERS).open_pull(unchecked(*OTHERS))
    settle()
    standing, waived, fixed = pull.threads
    theirs = pull.add_review_comment({"body": fixed["body"]}, "maintainer")
    pull.add_review_comment({"body": "Is it needed?", "in_reply_to_id": waived["id"]}, "author")
    pull.push({fixed["path"]: OTHERS[fixed["path"]]})
    pull.comment(f"/waive {waived['body'].partition(' -->')[0].rpartition(':')[2]} The caller checks.")
    settle()
    github.expire_tokens()
    if contents == "write":
        assert pull.open_threads == [standing, theirs] and len(pull.threads) == 4
    else:  # GitHub does not let it resolve one, and it deletes none that holds people's words
        assert pull.open_threads == [standing, waived, theirs]


def test_advisory_mode_leaves_no_thread(project, settle):
    pull = project.open_pull(kernels.LOSES_CHECK)
    settle()
    assert pull.open_threads
    project.push("main", kernels.policy(mode="advisory"))
    settle()
    assert pull.conclusion == "neutral" and not pull.open_threads and "launch-check" in pull.summary
