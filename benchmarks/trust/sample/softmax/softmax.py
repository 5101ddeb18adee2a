import torch
import triton
import triton.language as tl


@triton.jit
def _forward(x, y, cols, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * cols + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < cols
    row = tl.load(x + at, mask=inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), mask=inside)


@triton.jit
def _backward(y, dy, dx, cols, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * cols + tl.arange(0, BLOCK)
    within = tl.arange(0, BLOCK) < cols
    out, upstream = tl.load(y + at, mask=within, other=0.0), tl.load(dy + at, mask=within, other=0.0)
    tl.store(dx + at, out * (upstream - tl.sum(out * upstream, 0)), mask=within)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        x = x.contiguous()
        y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
        _forward[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, dy):
        (y,) = ctx.saved_tensors
        dx = torch.empty_like(y)
        _backward[(len(y),)](y, dy.contiguous(), dx, y.shape[1], triton.next_power_of_2(y.shape[1]))
        return dx


def softmax(x):
    return Softmax.apply(x)


@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["size"], restore_value=["total"])
@triton.jit
def _accumulate(total, x, size, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(total + at, mask=at < size) + tl.load(x + at, mask=at < size), mask=at < size)


def accumulate(total, x):
    _accumulate[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](total, x, len(x))


@triton.jit
def _double(x, y, size, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < size, other=0.0), at < size)


def double(x):
    y = x.new_empty(x.shape)
    _double[(triton.cdiv(x.numel(), 64),)](x.contiguous(), y, x.numel(), 64)
    return y
