# tril, like triu, writes to the wrong elements of a channels-last out.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [[[9.0, 0.0], [11.0, 12.0]], [[13.0, 0.0], [15.0, 16.0]]]
#   actual   [[[12.0, 0.0], [0.0, 0.0]], [[16.0, 0.0], [0.0, 0.0]]]
import torch

x = torch.arange(1.0, 17.0).view(2, 2, 2, 2)
out = torch.zeros(64)[:16].view(2, 2, 2, 2).permute(0, 3, 1, 2)
print("expected", torch.tril(x)[1].tolist())
print("actual  ", torch.tril(x, out=out)[1].tolist())
