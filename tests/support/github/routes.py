"""The REST routes that the App uses, as strict as GitHub is known to be."""

import re
import threading
from datetime import UTC, datetime

from tests.support.github.repository import now, user
from tests.support.github.routing import Refusal, found, route
from tests.support.github.schemas import shaped

MAX_COMMENT = 65536


@route("GET", "/app", auth="jwt")
def get_app(request):
    return shaped("Integration", request.github.app)


@route("GET", "/app/installations", auth="jwt")
def list_installations(request):
    github = request.github
    granted = {"account": user("acme"), "permissions": {"contents": github.contents}}
    return shaped("Installation", [{"id": github.installation, "app_id": github.app_id, **granted}])


@route("POST", "/app/installations/{id}/access_tokens", auth="jwt", status=201)
def create_token(request, id):
    github = found({request.github.installation: request.github}, id)
    token = github.issue_token()
    expires_at = datetime.fromtimestamp(github.tokens[token], UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return shaped(
        "InstallationToken", {"token": token, "expires_at": expires_at, "permissions": {"contents": github.contents}}
    )


@route("GET", "/installation/repositories")
def list_repositories(request):
    listed = [repo.data() for repo in request.github.repositories.values()]
    return shaped(
        "InstallationRepositoriesGetResponse200", {"total_count": len(listed), "repositories": request.page(listed)}
    )


@route("GET", "/app/hook/config", auth="jwt")
def get_hook_config(request):
    return shaped("WebhookConfig", {"url": request.github.webhook_url, "content_type": "json"})


@route("GET", "/app/hook/deliveries", auth="jwt")
def list_deliveries(request):
    attempts = request.page(request.github.attempts[::-1])
    return shaped(
        "HookDeliveryItem", [a | {"guid": a["delivery"].guid, "event": a["delivery"].event} for a in attempts]
    )


@route("POST", "/app/hook/deliveries/{id}/attempts", auth="jwt", status=202)
def redeliver(request, id):
    delivery = found({attempt["id"]: attempt["delivery"] for attempt in request.github.attempts}, id)
    threading.Thread(target=request.github.deliver, args=(delivery,), daemon=True).start()
    return {}


@route("GET", "/repos/{repo}")
def get_repository(request):
    return shaped("FullRepository", request.repo.data())


@route("GET", "/repos/{repo}/branches/{branch}")
def get_branch(request, branch):
    if not (sha := request.repo.git.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")):
        raise Refusal(404, "Branch not found")
    protected = branch in request.repo.protected
    return shaped("BranchWithProtection", {"name": branch, "commit": {"sha": sha}, "protected": protected})


@route("GET", "/repos/{repo}/collaborators/{login}/permission")
def get_permission(request, login):
    permission = request.repo.permissions.get(login, "read")
    return shaped("RepositoryCollaboratorPermission", {"permission": permission, "user": user(login)})


@route("GET", "/repos/{repo}/pulls")
def list_pulls(request):
    state, head, owner = request.query.get("state", "open"), request.query.get("head"), request.repo.name.split("/")[0]
    pulls = [pull for pull in request.repo.pulls.values() if state in ("all", pull.state)]
    pulls = [pull for pull in pulls if head in (None, f"{pull.author if pull.fork else owner}:{pull.branch}")]
    by_update = request.query.get("sort") == "updated"
    pulls.sort(key=lambda pull: (pull.updated_at if by_update else "", pull.number))
    if request.query.get("direction", "asc" if by_update else "desc") == "desc":
        pulls.reverse()
    return shaped("PullRequestSimple", [pull.data() for pull in request.page(pulls)])


@route("GET", "/repos/{repo}/pulls/{number}")
def get_pull(request, number):
    return shaped("PullRequest", found(request.repo.pulls, number).data())


@route("GET", "/repos/{repo}/commits/{sha}/check-runs")
def list_check_runs(request, sha):
    latest = {(run["app"]["id"], run["name"]): run for run in request.repo.runs(sha)}
    runs = [run for run in latest.values() if request.query.get("check_name") in (None, run["name"])]
    # GitHub's docs give a run the conclusion `stale`, which its schema lists only for a suite.
    valid = [run | {"conclusion": None} if run.get("conclusion") == "stale" else run for run in runs]
    reply = shaped("ReposOwnerRepoCommitsRefCheckRunsGetResponse200", {"total_count": len(runs), "check_runs": valid})
    for shown, run in zip(reply["check_runs"], runs, strict=True):
        shown["conclusion"] = run.get("conclusion")
    return reply


@route("POST", "/repos/{repo}/check-runs", status=201)
def create_check_run(request):
    body = request.valid_body(*(f"ReposOwnerRepoCheckRunsPostBodyOneof{index}" for index in (0, 1)))
    id = next(request.github.ids)
    run = {"id": id, "url": f"{request.repo.url}/check-runs/{id}", "app": request.github.app, "history": []}
    request.repo.check_runs[id] = _updated(run | {"status": "queued", "check_suite": {"id": id}}, body)
    return shaped("CheckRun", request.repo.check_runs[id])


@route("PATCH", "/repos/{repo}/check-runs/{id}")
def update_check_run(request, id):
    body = request.valid_body(*(f"ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof{index}" for index in (0, 1)))
    run = found(request.repo.check_runs, id)
    if run["app"]["id"] != request.github.app_id:
        raise Refusal(403, "Resource not accessible by integration")
    if run.get("conclusion") == "stale":
        raise Refusal(422, "Validation Failed: only GitHub can change a stale check run")
    if run["status"] == "completed" and not request.repo.reopens_check_runs:
        body.pop("status", None)
    request.repo.check_runs[id] = _updated(run, body)
    return shaped("CheckRun", request.repo.check_runs[id])


def _updated(run, body):
    output = body.get("output", {})
    if any(len(output.get(key, "").encode()) > 65535 for key in ("summary", "text")):
        raise Refusal(422, "Validation Failed: summary exceeds a maximum bytesize of 65535")
    run = run | body | ({"status": "completed"} if body.get("conclusion") else {})
    if run["status"] != "completed":
        run["conclusion"] = None
    run["history"].append((run["conclusion"], output.get("title")))
    return run


def _comment_body(request, model_name):
    body = request.valid_body(model_name)["body"]
    if len(body) > MAX_COMMENT:
        raise Refusal(422, f"Validation Failed: Body is too long (maximum is {MAX_COMMENT} characters)")
    return body


@route("GET", "/repos/{repo}/issues/{number}/comments")
def list_comments(request, number):
    return shaped("IssueComment", request.page(found(request.repo.pulls | request.repo.issues, number).comments))


@route("POST", "/repos/{repo}/issues/{number}/comments", status=201)
def create_comment(request, number):
    body = _comment_body(request, "ReposOwnerRepoIssuesIssueNumberCommentsPostBody")
    thread = found(request.repo.pulls | request.repo.issues, number)
    return shaped("IssueComment", thread.add_comment(body, request.github.bot["login"]))


@route("PATCH", "/repos/{repo}/issues/comments/{id}")
def update_comment(request, id):
    comment = found(request.repo.comments, id)
    comment["body"] = _comment_body(request, "ReposOwnerRepoIssuesCommentsCommentIdPatchBody")
    return shaped("IssueComment", comment)


@route("DELETE", "/repos/{repo}/issues/comments/{id}", status=204)
def delete_comment(request, id):
    del request.repo.comments[found(request.repo.comments, id)["id"]]


@route("POST", "/repos/{repo}/issues/comments/{id}/reactions", status=201)
def create_reaction(request, id):
    content = request.valid_body("ReposOwnerRepoIssuesCommentsCommentIdReactionsPostBody")["content"]
    if content not in (reacted := found(request.repo.comments, id)["reacted"]):
        reacted.append(content)
    return shaped("Reaction", {"id": next(request.github.ids), "content": content, "user": request.github.bot})


@route("GET", "/repos/{repo}/pulls/{number}/reviews")
def list_reviews(request, number):
    return shaped("PullRequestReview", request.page(found(request.repo.pulls, number).reviews))


@route("POST", "/repos/{repo}/pulls/{number}/reviews")
def create_review(request, number):
    pull, body = found(request.repo.pulls, number), request.valid_body("ReposOwnerRepoPullsPullNumberReviewsPostBody")
    review = {
        "id": next(request.github.ids),
        "user": request.github.bot,
        "body": body.get("body", ""),
        "state": {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}.get(body["event"], "COMMENTED"),
        "commit_id": body.get("commit_id", pull.head),
        "pull_request_url": pull.url,
        "submitted_at": now(),
    }
    pull.reviews.append(review)
    return shaped("PullRequestReview", review)


@route("PUT", "/repos/{repo}/pulls/{number}/reviews/{id}/dismissals")
def dismiss_review(request, number, id):
    request.valid_body("ReposOwnerRepoPullsPullNumberReviewsReviewIdDismissalsPutBody")
    review = found({review["id"]: review for review in found(request.repo.pulls, number).reviews}, id)
    if review["state"] not in ("APPROVED", "CHANGES_REQUESTED"):
        raise Refusal(422, "Can not dismiss a dismissed pull request review")
    review["state"] = "DISMISSED"
    return shaped("PullRequestReview", review)


@route("GET", "/repos/{repo}/pulls/{number}/comments")
def list_review_comments(request, number):
    return shaped("PullRequestReviewComment", request.page(found(request.repo.pulls, number).review_comments))


@route("POST", "/repos/{repo}/pulls/{number}/comments", status=201)
def create_review_comment(request, number):
    pull = found(request.repo.pulls, number)
    _comment_body(request, "ReposOwnerRepoPullsPullNumberCommentsPostBody")
    if not _is_in_diff(pull, request.body):
        raise Refusal(422, "Validation Failed: pull_request_review_thread.line must be part of the diff")
    return shaped("PullRequestReviewComment", pull.add_review_comment(request.body, request.github.bot["login"]))


@route("DELETE", "/repos/{repo}/pulls/comments/{id}", status=204)
def delete_review_comment(request, id):
    held = {each["id"]: (pull, each) for pull in request.repo.pulls.values() for each in pull.review_comments}
    pull, comment = found(held, id)
    pull.review_comments.remove(comment)


def _is_in_diff(pull, comment):
    """A renamed file goes by its new name, on both sides."""
    sign = "-" if comment.get("side") == "LEFT" else r"\+"
    diff = pull.repo.git.git("diff", "--find-renames", f"{pull.base}...{comment['commit_id']}")
    for patch in diff.split("diff --git "):
        if patch.partition("\n")[0].endswith(f" b/{comment['path']}"):
            hunks = re.findall(rf"^@@.*? {sign}(\d+)(?:,(\d+))?", patch, re.MULTILINE)
            return any(int(start) <= comment["line"] < int(start) + int(length or 1) for start, length in hunks)
    return False
