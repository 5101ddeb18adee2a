"""Real git repositories for tests."""

import os
import re
import subprocess
from pathlib import Path

from rules.change import Change
from rules.diff import changed_files
from rules.git import Repository

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'",  # or each commit starts one more process
    **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


class Repo:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", "--template=")

    def git(self, *args):
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=os.environ | GIT_ENV, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files, message="Update"):
        """Write `files` (text, bytes, or None to delete), commit, and return the sha."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "-A")
        summary = self.git("-c", "core.abbrev=no", "commit", "--allow-empty", "-m", message)
        return re.search(r" ([0-9a-f]{40,})\] ", summary)[1]

    def branch(self, name, start="HEAD"):
        self.git("checkout", "-q", "-B", name, start)

    def checkout(self, name):
        self.git("checkout", "-q", name)

    def change(self, target, head="HEAD", description="Update"):
        repo = Repository(self.path)
        target, head = repo.resolve(target), repo.resolve(head)
        base = repo.merge_base(target, head)
        return Change(repo, target, base, head, description, changed_files(repo, base, head))
