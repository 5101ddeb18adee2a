"""What forked.py's first process does once, so that no command has to."""

# ruff: noqa: E402, F401
import gc

gc.disable()

import bot.cli.audit
import bot.cli.main
import bot.cli.rebench
import bot.server.process
import tests.support.forked
from bot.gate.policy import parse_policy
from rules.claims.read import read
from runners.backends import bundle, events

# These make their validators, bundles and patterns at first use.
parse_policy(b"", "")
events.adapter()
bundle.agent(None)
bundle.agent({"tasks": [{"description": {"kind": "case"}}]})
read("Make it at least 2x faster")

gc.freeze()  # or a fork's first search for cycles would copy every page
gc.enable()
