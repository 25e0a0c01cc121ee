# Under inductor, as_strided within the storage of an empty input kills the process.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [1]
#   (killed by signal 11)
import torch


def f(x):
    return x.as_strided((1,), (0,)).clone()


print("expected", f(torch.tensor([1])[:0]).tolist(), flush=True)
print("actual  ", torch.compile(f)(torch.tensor([1])[:0]).tolist())
