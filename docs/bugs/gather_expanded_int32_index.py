# gather gives wrong values for an int32 index that is expanded along its last dimension.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [16.0, 48.0]
#   actual   [16.0, 16.0]
import torch

x = torch.arange(64.0).view(4, 16)
index = torch.tensor([[1], [3]], dtype=torch.int32).expand(2, 16)
print("expected", x.gather(0, index.contiguous())[:, 0].tolist())
print("actual  ", x.gather(0, index)[:, 0].tolist())
