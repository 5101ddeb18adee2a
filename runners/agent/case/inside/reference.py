"""The requests that the reference's process answers. It has its own inputs, and runs none of the head's code."""

from collections.abc import Mapping
from typing import Any

from runners.agent.case.inside import errors, values
from runners.agent.case.inside.host import Host
from runners.agent.case.inside.loading import Case
from runners.agent.case.inside.varying import variation_of


class Reference:
    def __init__(self, case: Case, machine: Host) -> None:
        self._case = case
        self._machine = machine
        self._expected: list[Any] = []

    def expect(self, shape: Mapping[str, Any], seed: int) -> dict[str, Any]:
        self._expected = []
        with self._machine.poisoning():
            self._machine.poison_free_memory()
            data = self._case.generate(shape, seed, laid_out=False)
        witness = values.Witness(data)
        self._expected = self._case.outputs(shape, self._case.function(data), data)
        self._machine.synchronize()
        if not self._expected or errors.is_all_nan(self._expected):
            raise values.Unfit("it gave no numbers to check against")
        errors.demand_finite(self._expected, variation_of(shape))
        overwritten = witness.overwritten()
        del data, witness
        self._machine.release()
        return {"overwritten": overwritten, "work": self._case.work(shape)}

    def judge(self, path: str, tolerances: list[dict[str, float]], part: values.Part, timed: bool) -> dict[str, Any]:
        """The first tolerance is the benchmark's; the others were claimed."""
        try:
            found = errors.compare(values.read(path), self._expected, tolerances, part)
        except values.Unfit as error:
            found = errors.mismatch(str(error), tolerances)
        self._machine.release()
        return found

    def repeats(self, shape: Mapping[str, Any], seed: int, tolerance: dict[str, float]) -> dict[str, Any]:
        """Whether the last expectation comes again from the same seed."""
        earlier = self._expected
        self.expect(shape, seed)
        return {"repeats": errors.compare(earlier, self._expected, [tolerance])["fault"] is None}
