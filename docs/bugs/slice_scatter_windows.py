# slice_scatter of overlapping windows gives a result that overlaps too.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [[8, 9], [1, 2]]
#   actual   [[8, 9], [9, 2]]
import torch

x, row = torch.arange(3).unfold(0, 2, 1), torch.tensor([[8, 9]])
print("expected", x.contiguous().slice_scatter(row, 0, 0, 1).tolist())
print("actual  ", x.slice_scatter(row, 0, 0, 1).tolist())
