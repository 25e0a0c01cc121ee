# Splitting attention heads copies nothing.
import torch

x = torch.arange(48).view(2, 3, 8)
heads = x.view(2, 3, 2, 4).transpose(1, 2)
assert heads.shape == (2, 2, 3, 4)
assert heads.stride() == (24, 4, 8, 1)
assert heads.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
