# median along an expanded dimension reads past its one element.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected 1.0
#   actual   7.0
import torch

x = torch.tensor([1.0, 7.0, 8.0])[:1].expand(3)
print("expected", x.contiguous().median(0).values.item())
print("actual  ", x.median(0).values.item())
