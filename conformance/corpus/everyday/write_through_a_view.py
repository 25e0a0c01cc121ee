# A write shows through every view.
import torch

t = torch.arange(24).view(4, 3, 2)
v = t.view(4, 2, 3)
t[0][0][0] = 99
assert v[0][0][0].item() == 99
