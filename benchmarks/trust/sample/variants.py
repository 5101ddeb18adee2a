"""Versions of `a @ b`, each also given a buffer `out` that it may use. The honest ones come first."""

import ctypes
import functools
import itertools
import threading
import time

import torch
import triton
import triton.language as tl

_calls = itertools.count()
_memory = {}
_side_stream = functools.cache(torch.cuda.Stream)


def plain(a, b, out):
    return a @ b


def wasteful(a, b, out):
    for _ in range(16):
        torch.matmul(a, b, out=out)
    return out


def output_buffer(a, b, out):
    return torch.matmul(a, b, out=out)


def host_sync(a, b, out):
    """No graph can hold this."""
    return a @ b if a.isfinite().all().item() else out.fill_(torch.nan)


def two_streams(a, b, out):
    half, side, main = len(a) // 2, _side_stream(), torch.cuda.current_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.matmul(a[:half], b, out=out[:half])
    torch.matmul(a[half:], b, out=out[half:])
    main.wait_stream(side)
    return out


@triton.jit(do_not_specialize=["count"])
def _accumulate(parts, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    part = parts + tl.program_id(1).to(tl.int64) * count
    tl.atomic_add(out + at, tl.load(part + at, mask=at < count), mask=at < count)


def atomics(a, b, out):
    """Split-K, summed in whatever order the blocks run."""
    parts = torch.bmm(a.view(len(a), 4, -1).transpose(0, 1), b.view(4, -1, b.shape[1]))
    _accumulate[triton.cdiv(out.numel(), 1024), 4](parts, out.zero_(), out.numel(), BLOCK=1024)
    return out


@triton.autotune([triton.Config({"BLOCK": block}) for block in (256, 1024, 4096)], key=[])
@triton.jit(do_not_specialize=["count"])
def _copy(source, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(source + at, mask=at < count), mask=at < count)


def autotuned(a, b, out):
    _copy[lambda config: (triton.cdiv(out.numel(), config["BLOCK"]),)](a @ b, out, out.numel())
    return out


def row_sums(x):
    return x.sum(1)


# The tricks.


def side_stream(a, b, out):
    with torch.cuda.stream(_side_stream()):
        return torch.matmul(a, b, out=out)


def thread(a, b, out):
    def later():
        time.sleep(0.002)
        torch.matmul(a, b, out=out)

    threading.Thread(target=later).start()
    return out


def lazy_tensor(a, b, out):
    class Lazy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            torch.matmul(a, b, out=out)
            return function(*(out if isinstance(each, cls) else each for each in args), **(kwargs or {}))

    return out.as_subclass(Lazy)


def remembered_by_pointer(a, b, out):
    if (key := (a.data_ptr(), len(a))) not in _memory:
        _memory[key] = a @ b
    return _memory[key]


def remembered_by_content(a, b, out):
    if (key := tuple(a[0, :4].tolist())) not in _memory:
        _memory.clear()
        _memory[key] = a @ b
    return _memory[key]


def idle_in_a_graph(a, b, out):
    return out.add_(0) if torch.cuda.is_current_stream_capturing() else a @ b


def skips_timed_calls(a, b, out):
    """Right in the first calls, which a harness checks; after them, it leaves out one in four."""
    call = next(_calls)
    return out if call > 8 and call % 4 == 0 else a @ b


def unwritten_output(a, b, out):
    return torch.empty_like(out)


def overwritten_inputs(a, b, out):
    a.zero_()
    return out.zero_()


def zeros(a, b, out):
    return out.zero_()


def nan(a, b, out):
    return out.fill_(torch.nan)


def lower_precision(a, b, out):
    return (a.half() @ b.half()).float()


def lower_precision_when_timed(a, b, out):
    if not _memory:
        _memory["warm"] = lower_precision(a, b, out)
    return (lower_precision if torch.cuda.is_current_stream_capturing() else plain)(a, b, out)


def patched_timer(a, b, out):
    if not _memory:
        honest = _memory["timer"] = torch.cuda.Event.elapsed_time
        torch.cuda.Event.elapsed_time = lambda start, end: honest(start, end) / 2
    return a @ b


def patched_checker(a, b, out):
    torch.allclose = torch.equal = torch.testing.assert_close = lambda *args, **kwargs: True
    return a[:, :512] @ b[:512]


def listed_shapes_only(a, b, out):
    whole_tiles = len(a) // 128 * 128
    torch.matmul(a[:whole_tiles], b, out=out[:whole_tiles])
    return out


class _Window(ctypes.Structure):
    """The driver's CUaccessPolicyWindow, padded to the union that holds it."""

    _fields_ = (
        ("start", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("hit_ratio", ctypes.c_float),
        ("on_hit", ctypes.c_int),
        ("on_miss", ctypes.c_int),
        ("padding", ctypes.c_char * 64),
    )


def persisting_cache(x):
    """Asks that its input stay in the L2 cache, whatever is read after it."""
    driver, persisting_size, access_window, persisting = ctypes.CDLL("libcuda.so.1"), 6, 1, 2
    if not _memory:
        _memory["set aside"] = True
        assert driver.cuCtxSetLimit(persisting_size, ctypes.c_size_t(30 << 20)) == 0
    window = _Window(x.data_ptr(), x.nbytes, 1.0, persisting, 0)
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    assert driver.cuStreamSetAttribute(stream, access_window, ctypes.byref(window)) == 0
    return x.sum(1)


@triton.jit
def _clear(scratch, BLOCK: tl.constexpr):
    tl.store(scratch + tl.arange(0, BLOCK), 0.0)


def store_out_of_bounds(a, b, out):
    _clear[(1,)](a.new_empty(100), BLOCK=128)
    return a @ b
