# The gradient of batch_norm over a matrix ignores the stride of weight.
# On the CPU of x86-64 Linux, with torch 2.13.0 and 2.14.1 and Python 3.11, it prints:
#   expected [[1.0, 2.0, 3.0]]
#   actual   [[1.0, -9.0, 2.0]]
import torch

x = torch.ones(1, 3, requires_grad=True)
weight = torch.tensor([1.0, -9.0, 2.0, -9.0, 3.0])[::2]
for label, w in (("expected", weight.contiguous()), ("actual  ", weight)):
    y = torch.nn.functional.batch_norm(x, torch.zeros(3), torch.ones(3), w, eps=1e-12)
    print(label, torch.autograd.grad(y, x, torch.ones(1, 3))[0].tolist())
