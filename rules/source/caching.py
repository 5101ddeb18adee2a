from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

Owner = TypeVar("Owner")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


def cached_method(method: Callable[[Owner, *Arguments], Result]) -> Callable[[Owner, *Arguments], Result]:
    """Keeps the results on the object, so that they are freed with it. `functools.cache` would keep it alive."""
    slot = f"_results_of_{method.__name__}"

    @wraps(method)
    def cached(self: Owner, *arguments: *Arguments) -> Result:
        results: dict[object, Result] = self.__dict__.setdefault(slot, {})
        if arguments not in results:
            results[arguments] = method(self, *arguments)
        return results[arguments]

    return cached
