# A view has the same elements in the same order, in the same storage.
import torch

x = torch.arange(16).view(4, 4)
a = x.view(16)
b = x.view(2, 8)
c = x.view(-1, 8)
assert a.tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
assert b.tolist() == [[0, 1, 2, 3, 4, 5, 6, 7], [8, 9, 10, 11, 12, 13, 14, 15]]
assert c.tolist() == b.tolist()
assert a.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
assert b.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
assert c.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
