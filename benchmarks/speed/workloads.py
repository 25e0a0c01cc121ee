"""What `check_layouts` costs. Each workload takes a new process, which may import a past release:
python workloads.py NAME NUMBER prints its figures. This needs Linux."""

import itertools
import json
import re
import sys
from pathlib import Path
from statistics import median
from time import process_time
from timeit import repeat

import torch
from torch.nn.functional import rms_norm, silu

from stridecheck import check_layouts


def norm(x, y, weight):
    return rms_norm(silu(x) * y, weight.shape, weight)


def norm_arguments(rows, dtype=torch.float32):
    shapes = (rows, 1024), (rows, 1024), (1024,)
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def seconds(work, times=1):
    return median(repeat(work, timer=process_time, number=1, repeat=times))


def peak():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def plain(rows):
    args, gradient = norm_arguments(rows), torch.randn(rows, 1024)

    calls = itertools.count()

    def counted(x, y, weight):
        next(calls)
        return norm(x, y, weight)

    call = seconds(lambda: torch.autograd.grad(norm(*args), args, gradient), 21)
    before = peak()
    check = seconds(lambda: check_layouts(counted, args))
    memory = (peak() - before) / sum(x.nbytes for x in args)
    return {"calls": next(calls), "time, in plain calls": check / call, "memory": memory}


def custom(rows):
    """`gradcheck` needs double precision, so it gets the same values in that."""

    @torch.library.custom_op("bench::norm", mutates_args=())
    def op(x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return norm(x, y, weight).contiguous()

    op.register_fake(lambda x, y, weight: x.new_empty(x.shape))

    def backward(context, gradient):
        x, y, weight = context.saved_tensors
        gate = silu(x)
        scale = (gate * y).square().mean(-1, keepdim=True).add(torch.finfo(x.dtype).eps).rsqrt()
        unit, outer = gate * y * scale, gradient * weight
        inner = (outer - unit * (outer * unit).mean(-1, keepdim=True)) * scale
        slope = gate + x.sigmoid() * (1 - gate)
        return inner * y * slope, inner * gate, (gradient * unit).sum(0)

    op.register_autograd(
        backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
    )

    def both(rows):
        args = norm_arguments(rows)
        doubles = [x.detach().double().requires_grad_() for x in args]
        theirs = seconds(lambda: torch.autograd.gradcheck(op, doubles, fast_mode=True))
        return seconds(lambda: check_layouts(op, args)) / theirs

    both(2)
    return {"time, in gradchecks": both(rows)}


def many(count):
    def check(count):
        args = [torch.randn(4, 8, requires_grad=True) for _ in range(count)]
        return seconds(lambda: check_layouts(lambda *xs: torch.cat(xs).sin(), args))

    few = median(check(10) for _ in range(3))
    return {"time, in checks of 10": check(count) / few}


def llama(layers):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 16000, "hidden_size": 512, "intermediate_size": 1376}
    config = LlamaConfig(**sizes, num_hidden_layers=layers, num_attention_heads=8, use_cache=False)
    model, tokens = LlamaForCausalLM(config), torch.randint(16000, (2, 32))
    return {"seconds": seconds(lambda: check_layouts(model, (tokens,)))}


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    check_layouts(norm, norm_arguments(2))  # so that no import is timed
    print(json.dumps(globals()[sys.argv[1]](int(sys.argv[2]))))
