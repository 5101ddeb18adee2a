"""Reproducers for what no output shows. Each gauge makes a draft's call, and leaves a figure under its own name."""

from dataclasses import replace

from runners.agent.case.inside.poison import BAND, POISON
from runners.agent.case.inside.reproducer import Draft, indented

OVERRUNS, PEAK_BYTES, SECONDS = "overruns", "peak_bytes", "seconds"

_BANDED_TENSOR = f"""\
        storage, end, shape = x.untyped_storage(), x.untyped_storage().nbytes(), x.shape
        storage.resize_(end + {BAND})
        band = x.new_tensor([], dtype=torch.uint8).set_(storage)[end:].fill_({POISON})
        checks.append(lambda: x.shape == shape and (band != {POISON}).any())  # a tensor may be resized into it
        return x"""
_BANDED_NDARRAY = f"""\
        memory = np.frombuffer(bytearray(x.tobytes("A") + bytes([{POISON}]) * {BAND}), "uint8")
        checks.append(lambda: (memory[x.nbytes :] != {POISON}).any())
        return np.ndarray(x.shape, x.dtype, memory, strides=x.strides)"""
_OVERRUNS = f"""\
checks = []
def banded(make):  # puts a guard band after each new array
    def made(*args, **kwargs):
        x = make(*args, **kwargs)
{{banding}}
    return made
with ExitStack() as patches:
    for owner in {{owners}}:
        for name in [name for name in dir(owner) if name.removeprefix("new_").startswith(("empty", "zeros"))]:
            patches.enter_context(mock.patch.object(owner, name, banded(getattr(owner, name))))
    call()
{OVERRUNS} = sum(bool(is_written()) for is_written in checks)"""
_GPU_PEAK = f"""\
call()  # the first one may compile and tune
torch.cuda.reset_peak_memory_stats()
before = torch.cuda.memory_allocated()
call()
{PEAK_BYTES} = torch.cuda.max_memory_allocated() - before"""
_HOST_PEAK = f"""\
call()  # the first one may fill caches
tracemalloc.start()
call()
{PEAK_BYTES} = tracemalloc.get_traced_memory()[1]
tracemalloc.stop()"""
_SECONDS = f"{SECONDS} = min(timeit.repeat(call, number=1, repeat=30))  # it depends on the machine"


def gauged(draft: Draft, figure: str, on_gpu: bool) -> Draft:
    if figure == OVERRUNS:
        is_torch = "import torch" in draft.imports
        banding, owners = (_BANDED_TENSOR, "(torch, torch.Tensor)") if is_torch else (_BANDED_NDARRAY, "(np,)")
        imports = ["from contextlib import ExitStack", "from unittest import mock"]
        gauge = _OVERRUNS.format(banding=banding, owners=owners)
    elif figure == PEAK_BYTES:
        imports, gauge = (["import torch"], _GPU_PEAK) if on_gpu else (["import tracemalloc"], _HOST_PEAK)
    else:
        imports, gauge = ["import timeit"], _SECONDS
    call = ["def call():", *indented([*draft.call, *["torch.cuda.synchronize()"] * on_gpu])]
    return replace(draft, imports=list(dict.fromkeys([*imports, *draft.imports])), call=[*call, *gauge.splitlines()])
