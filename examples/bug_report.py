"""A bug report, as someone might post it: stridecheck replay --run examples/bug_report.py"""

import torch


def bump(counts):
    counts.unfold(0, 2, 3).add_(10)


counts = torch.arange(1, 9)
torch.compile(bump, backend="aot_eager")(counts)
print(counts)
