"""Score `check_layouts` beside `gradcheck` and `opcheck`: python -m benchmarks.functions

A seed changes the examples' values as well as the layouts that are drawn.
"""

import argparse
import copy
import warnings
from collections import Counter

import torch
from torch.autograd.gradcheck import GradcheckError
from torch.testing._internal.optests import OpCheckError
from torch.utils._pytree import tree_leaves, tree_map_only

from benchmarks.functions import right, wrong
from stridecheck import check_layouts


def ours(fn, args, seed):
    try:
        check_layouts(fn, args, seed=seed)
    except AssertionError:
        return "fails"
    return "passes"


def gradcheck(fn, args, lay):
    """In double precision, as it asks. Every float is made to require a gradient."""

    def prepared(x):
        if x.layout != torch.strided or not (x.is_floating_point() or x.is_complex()):
            return x
        return lay(x.detach().to(torch.promote_types(x.dtype, torch.float64))).requires_grad_()

    try:
        fn = copy.deepcopy(fn).double() if isinstance(fn, torch.nn.Module) else fn
        results = tree_leaves(fn(*tree_map_only(torch.Tensor, prepared, args)))
        if not any(torch.is_tensor(y) and y.requires_grad for y in results):
            return "does not apply"
        torch.autograd.gradcheck(fn, tree_map_only(torch.Tensor, prepared, args), fast_mode=True)
    except GradcheckError:
        return "fails"
    except Exception:  # a failure only if the layout is why
        return (
            "fails"
            if lay is gapped and gradcheck(fn, args, as_given) == "passes"
            else "does not apply"
        )
    return "passes"


def opcheck(fn, args, lay):
    if not isinstance(fn, torch.library.CustomOpDef):
        return "does not apply"
    try:
        torch.library.opcheck(fn, tree_map_only(torch.Tensor, lay, args))
    except OpCheckError:
        return "fails"
    return "passes"


def as_given(x):
    return x.detach().clone().requires_grad_(x.requires_grad)


def gapped(x):
    """Reversed in order, and with gaps: what a careful author might try by hand."""
    order = list(reversed(range(x.dim())))
    y = torch.stack([x.detach().permute(order)] * 2, -1)[..., 0].permute(order)
    return y.requires_grad_(x.requires_grad)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for examples, wanted in ((wrong.EXAMPLES, "fails"), (right.EXAMPLES, "passes")):
        scores = {}
        for name, (fn, make, *_) in examples.items():
            verdicts = []
            for seed in seeds:
                torch.manual_seed(seed)
                verdicts.append(ours(fn, make(), seed))
            if odd := [seed for seed in seeds if verdicts[seed] != wanted]:
                print(f"  {name} {verdicts[odd[0]]} on the seeds {odd}")
            row = {f"check_layouts, on all {len(seeds)} seeds": verdicts[odd[0]] if odd else wanted}
            for peer in (gradcheck, opcheck):
                for lay in (as_given, gapped):
                    row[f"{peer.__name__}, {lay.__name__}"] = peer(fn, make(), lay)
            for tool, verdict in row.items():
                scores.setdefault(tool, Counter())[verdict] += 1
        print(f"{len(examples)} {'wrong' if wanted == 'fails' else 'right'} functions")
        for tool, counts in scores.items():
            print(f"  {tool}: {dict(sorted(counts.items()))}")


main()
