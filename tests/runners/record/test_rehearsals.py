"""The untimed calls before a sample."""

from types import SimpleNamespace

from runners.agent.case.inside import host
from runners.agent.case.inside.candidate import Candidate


def test_no_forward_pass_runs_while_the_supervisors_clock_watches_a_backward_one(monkeypatch):
    monkeypatch.setattr(host, "_mallopt", lambda *_: None)
    ran = []
    case = SimpleNamespace(
        generate=lambda shape, seed: [seed],
        prepare=lambda data: ran.append("forward") or data,
        function=lambda data: ran.append(data[0]),
        room=lambda shape: 9,
    )
    candidate = Candidate(case, host.Host(cold=False), {})
    candidate.begin({}, [1], graph=False)
    candidate.load([10], rehearsals=2)
    ran.clear()
    candidate.time(None, [], "row")
    assert ran == [12, 11, 10]
