# With dynamic shapes, a returned view of a written input reads the gaps in that input.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [0, 0]
#   actual   [0, 2]
import torch


def f(x):
    return x.fill_(0).chunk(1)[0]


compiled = torch.compile(f, backend="aot_eager", dynamic=True)
print("expected", f(torch.arange(1, 4)[::2]).tolist())
print("actual  ", compiled(torch.arange(1, 4)[::2]).tolist())
