"""A repository on the stand-in, and what people do to it. Each act sends the webhook that GitHub would."""

import re
import zlib
from datetime import UTC, datetime

from tests.support.repos import Repo


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(login):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


class Repository:
    def __init__(self, github, name, files):
        self.github, self.name, self.id = github, name, next(github.ids)
        self.url = f"{github.url}/repos/{name}"
        self.clone_url = f"{github.web_url}/{name}.git"
        self.git = Repo(github.folder / f"{name}.git")
        self.git.commit(files, "Start")
        self.permissions = {"owner": "admin", "maintainer": "write"}  # everyone else may read
        self.protected = {"main"}
        self.pulls, self.issues, self.comments, self.check_runs = {}, {}, {}, {}
        self.reopens_check_runs = True

    def data(self):
        return {
            "id": self.id,
            "name": self.name.partition("/")[2],
            "full_name": self.name,
            "owner": user(self.name.partition("/")[0]),
            "url": self.url,
            "clone_url": self.clone_url,
            "default_branch": "main",
        }

    def emit(self, event, action, payload, by="author"):
        model_name = "Webhook" + f"{event}_{action or ''}".title().replace("_", "")
        common = {"action": action, "repository": self.data(), "sender": user(by)}
        return self.github.emit(event, model_name, payload | common)

    def tip(self, branch):
        return self.git.git("rev-parse", f"refs/heads/{branch}")

    def commit(self, start, files, message):
        self.git.git("checkout", "-q", "--detach", start)
        return self.git.commit(files, message)

    def push(self, branch, files, message="Update"):
        return self._move(branch, self.commit(branch, files, message))

    def _move(self, branch, sha):
        before = self.tip(branch)
        self.git.git("update-ref", f"refs/heads/{branch}", sha)
        self.emit("push", None, {"ref": f"refs/heads/{branch}", "before": before, "after": sha})
        return sha

    def open_pull(self, files, title="Update the kernel", body="", base="main", start=None, **traits):
        """`traits` are those of a Pull: author, draft, branch, and fork, which may name its owner."""
        pull = Pull(self, len(self.pulls) + len(self.issues) + 1, title, body, base, **traits)
        pull.set_head(self.commit(start or base, files, title))
        self.pulls[pull.number] = pull
        pull.emit("opened")
        return pull

    def runs(self, sha):
        return [run for run in list(self.check_runs.values()) if run["head_sha"] == sha]

    def check(self, sha):
        """The newest check run on a commit, which is the one that counts."""
        return (self.runs(sha) or [None])[-1]


class Pull:
    def __init__(self, repo, number, title, body, base, author="author", draft=False, fork=False, branch=None):
        self.repo, self.number, self.title, self.body, self.base = repo, number, title, body, base
        self.author, self.draft, self.fork, self.branch = author, draft, fork, branch or f"work-{number}"
        self.base_sha = repo.tip(base)  # GitHub does not keep it up to date
        self.state, self.merge_commit, self.stack = "open", None, None
        self.created_at = self.updated_at = now()
        self.url = f"{repo.url}/pulls/{number}"
        self.reviews, self.review_comments, self.resolved = [], [], set()

    def data(self):
        home = self.repo.data()
        owner = self.author if self.fork is True else self.fork
        source = home | {"id": 1, "full_name": f"{owner}/fork", "clone_url": ""} if self.fork else home
        closed_at = None if self.state == "open" else self.updated_at
        return {
            **{key: getattr(self, key) for key in ("number", "title", "state", "draft", "url")},
            **({"stack": self.stack} if self.stack else {}),
            "html_url": f"{self.repo.github.web_url}/{self.repo.name}/pull/{self.number}",
            "body": self.body or None,
            "user": user(self.author),
            "head": {"ref": self.branch, "sha": self.head, "repo": source},
            "base": {"ref": self.base, "sha": self.base_sha, "repo": home},
            "created_at": self.created_at,
            "updated_at": self.updated_at,
            "closed_at": closed_at,
            "merged": bool(self.merge_commit),
            "merged_at": self.merge_commit and closed_at,
        }

    def emit(self, action, **payload):
        self.updated_at = now()
        return self.repo.emit("pull_request", action, {"number": self.number, "pull_request": self.data(), **payload})

    def set_head(self, sha):
        self.repo.git.git("update-ref", f"refs/pull/{self.number}/head", sha)
        if not self.fork:
            self.repo.git.git("update-ref", f"refs/heads/{self.branch}", sha)
        self.head = sha

    def push(self, files, message="Update", onto=None):
        """With `onto`, a force-push."""
        before = self.head
        self.set_head(self.repo.commit(onto or before, files, message))
        return self.emit("synchronize", before=before, after=self.head)

    def edit(self, body):
        changes, self.body = {"body": {"from": self.body}}, body
        return self.emit("edited", changes=changes)

    def retarget(self, base):
        changes = {"base": {"ref": {"from": self.base}, "sha": {"from": self.base_sha}}}
        self.base, self.base_sha = base, self.repo.tip(base)
        return self.emit("edited", changes=changes)

    def set_draft(self, draft):
        self.draft = draft
        return self.emit("converted_to_draft" if draft else "ready_for_review")

    def close(self):
        self.state = "closed"
        return self.emit("closed")

    def reopen(self):
        self.state = "open"
        return self.emit("reopened")

    def _squashed(self):
        self.repo.git.git("checkout", "-q", "--detach", self.base)
        self.repo.git.git("merge", "-q", "--squash", self.head)
        return self.repo.git.commit({}, f"{self.title} (#{self.number})")

    def merge(self):
        self.merge_commit, self.state = self._squashed(), "closed"
        self.repo._move(self.base, self.merge_commit)
        return self.emit("closed")

    def join_merge_queue(self):
        """Gives the commit that the queue wants checked."""
        base, head = self.repo.tip(self.base), self._squashed()
        ref = f"refs/heads/gh-readonly-queue/{self.base}/pr-{self.number}-{base}"
        self.repo.git.git("update-ref", ref, head)
        group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": f"refs/heads/{self.base}"}
        self.repo.emit("merge_group", "checks_requested", {"merge_group": group})
        return head

    def add_comment(self, body, by):
        id = next(self.repo.github.ids)
        self.repo.comments[id] = {
            "id": id,
            "number": self.number,
            "url": f"{self.repo.url}/issues/comments/{id}",
            "body": body,
            "user": user(by),
            "author_association": "MEMBER",  # which says nothing about permission
            "performed_via_github_app": self.repo.github.app if by == self.repo.github.bot["login"] else None,
            "created_at": now(),
            "reacted": [],
        }
        return self.repo.comments[id]

    def add_review_comment(self, fields, by):
        id = next(self.repo.github.ids)
        self.review_comments.append(comment := fields | {"id": id, "node_id": f"PRRC_{id}", "user": user(by)})
        return comment

    @property
    def threads(self):
        """The first comment of each."""
        return [comment for comment in list(self.review_comments) if "in_reply_to_id" not in comment]

    @property
    def open_threads(self):
        """These hold the merge where conversations must be resolved."""
        return [comment for comment in self.threads if comment["id"] not in self.resolved]

    def comment(self, body, by="maintainer"):
        comment = self.add_comment(body, by)
        self.announce(comment, "created")
        return comment

    def announce(self, comment, action):
        issue = {"number": self.number, "user": user(self.author), "pull_request": {"url": self.url}}
        payload = {"issue": issue, "comment": comment, "changes": {}}
        return self.repo.emit("issue_comment", action, payload, comment["user"]["login"])

    def press(self, action, by="maintainer", run=None):
        """On the check run: `rerequested`, or `requested_action` for its button."""
        run = (run or self.check) | {"pull_requests": [] if self.fork else [{"number": self.number}]}
        buttons = {"requested_action": run["actions"][0]} if action == "requested_action" else {}
        return self.repo.emit("check_run", action, {"check_run": run, **buttons}, by)

    @property
    def comments(self):
        return [comment for comment in list(self.repo.comments.values()) if comment["number"] == self.number]

    def written(self, kind):
        """The bodies of the App's comments of one kind: `summary` or `reply`."""
        ours = [comment["body"] for comment in self.comments if comment["user"] == self.repo.github.bot]
        return [body for body in ours if body.startswith(f"<!-- kernelgate:{kind}")]

    @property
    def summary(self):
        (body,) = self.written("summary")
        return body

    @property
    def finding_id(self):
        """Of the first lost check in the summary."""
        return re.search(r"G-[0-9a-f]+", self.summary)[0]

    @property
    def check(self):
        return self.repo.check(self.head)

    @property
    def conclusion(self):
        return self.check and self.check["conclusion"]

    @property
    def approved(self):
        """The commits of the approvals that stand."""
        return [review["commit_id"] for review in self.reviews if review["state"] == "APPROVED"]
