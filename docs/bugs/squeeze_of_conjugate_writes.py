# squeeze_ on a conjugated view overwrites elements of its base.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [1j, 2j, 3j, 4j]
#   actual   [1j, 3j, 3j, 4j]
import torch

z = torch.tensor([1j, 2j, 3j, 4j])
print("expected", z.tolist())
z[::2, None].conj().squeeze_(1)
print("actual  ", z.tolist())
