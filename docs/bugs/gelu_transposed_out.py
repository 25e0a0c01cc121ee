# gelu leaves a transposed out unwritten.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [[10.0, 20.0], [30.0, 40.0]]
#   actual   [[0.0, 0.0], [0.0, 0.0]]
import torch

x = torch.tensor([[10.0, 20.0], [30.0, 40.0]])
print("expected", torch.nn.functional.gelu(x, out=torch.zeros(2, 2)).tolist())
print("actual  ", torch.nn.functional.gelu(x, out=torch.zeros(2, 2).t()).tolist())
