"""Score ways of testing a Triton kernel on planted bugs: python -m benchmarks.kernels

Each test runs in a process of its own. The others get no check of bounds, as on a GPU, and a crash
counts as a find for them.
"""

import argparse
import inspect
import multiprocessing
import os
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import torch

import stridecheck

stridecheck.triton_on_cpu(bounds=False)

from benchmarks.kernels.planted import KERNELS  # noqa: E402

USUAL_SIZES = [(16, 16, 16), (32, 128, 64), (37, 53, 19)]
NOT_APPLICABLE, WRONG_CAUSE = 3, 4  # exit statuses


def usual_arguments(kernel):
    rank = len(inspect.signature(kernel.args).parameters)
    return [kernel.args(*sizes[:rank]) for sizes in USUAL_SIZES]


def with_gradients(fn, args):
    args = [x.detach().clone().requires_grad_(x.requires_grad) for x in args]
    y, leaves = fn(*args), [x for x in args if x.requires_grad]
    incoming = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    return y, torch.autograd.grad(y, leaves, incoming) if leaves else ()


def ours(kernel, bug, seed):
    try:
        stridecheck.check_layouts(
            kernel.with_bug(bug), kernel.args, reference=kernel.reference, seed=seed
        )
    except AssertionError as error:
        os._exit(1 if kernel.bugs.get(bug, "") in str(error) else WRONG_CAUSE)


def by_hand(kernel, bug, _):
    for args in usual_arguments(kernel):
        sides = (with_gradients(fn, args) for fn in (kernel.with_bug(bug), kernel.reference))
        torch.testing.assert_close(*sides, rtol=2e-2 if args[0].itemsize < 4 else 1e-4, atol=1e-4)


def opcheck(kernel, bug, _):
    """The kernel and its backward pass are each wrapped as a custom op."""
    fn = kernel.with_bug(bug)

    @torch.library.custom_op("planted::forward", mutates_args=())
    def forward(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return fn(x, y)

    @torch.library.custom_op("planted::backward", mutates_args=())
    def backward(x: torch.Tensor, y: torch.Tensor, grad: torch.Tensor) -> torch.Tensor:
        def gradient(leaf):
            return torch.autograd.grad(fn(leaf.requires_grad_(), y), leaf, grad)[0]

        with ThreadPoolExecutor(1) as thread:  # in which autograd is on
            return thread.submit(gradient, x.detach()).result()

    forward.register_fake(lambda x, y: x.new_empty(kernel.shape(x, y)))
    backward.register_fake(lambda x, y, grad: torch.empty_like(x))
    forward.register_autograd(
        lambda ctx, grad: (backward(*ctx.saved_tensors, grad), None),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    for args in usual_arguments(kernel):
        torch.library.opcheck(forward, args)


def gradcheck(kernel, bug, _):
    for args in usual_arguments(kernel):
        if not args[0].requires_grad:
            os._exit(NOT_APPLICABLE)
        doubles = [x.detach().double().requires_grad_() if x.requires_grad else x for x in args]
        torch.autograd.gradcheck(kernel.with_bug(bug), doubles, fast_mode=True)


TESTS = (ours, by_hand, opcheck, gradcheck)


def status(test, kernel, bug, seed):
    def run():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        torch.manual_seed(seed)
        test(kernel, bug, seed)

    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    process.join()
    return process.exitcode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", choices=[test.__name__ for test in TESTS])
    args = parser.parse_args()
    seeds = range(args.seeds)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    import_module("torch._dynamo")  # once, and not in each of opcheck's processes
    words = {0: "missed", NOT_APPLICABLE: "does not apply", WRONG_CAUSE: "wrong cause"}
    for test in (test for test in TESTS if args.only in (None, test.__name__)):
        started = time.perf_counter()
        right = Counter(status(test, kernel, "", seed) for kernel in KERNELS for seed in seeds)
        seconds, score = (time.perf_counter() - started) / right.total(), Counter()
        for kernel, bug in ((each, bug) for each in KERNELS for bug in each.bugs):
            verdicts = Counter(words.get(status(test, kernel, bug, s), "found") for s in seeds)
            score[next(iter(verdicts)) if len(verdicts) == 1 else "on some seeds"] += 1
            if [*verdicts] not in (["found"], ["does not apply"]):
                print(f"  {bug}: {dict(verdicts)}")
        alarms = right.total() - right[0] - right[NOT_APPLICABLE]
        print(
            f"{test.__name__}: {dict(score)}; {alarms} false alarms; {seconds:.1f} s a kernel",
            flush=True,
        )


main()
