# Contiguous keeps the values and changes the storage.
import torch

u = torch.arange(24).view(4, 3, 2).transpose(2, 1)
c = u.contiguous()
assert (c == u).sum().item() == 24
assert c.untyped_storage().data_ptr() != u.untyped_storage().data_ptr()
assert u.reshape(4, 3, 2).is_contiguous()
