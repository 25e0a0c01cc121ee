# scaled_dot_product_attention is silently wrong on CUDA if the rows of v are padded by 1, 2 or 4.
# On an H100, with torch 2.11.0+cu130, cuDNN 9.19 and Python 3.12, the largest error is:
#   expected 0.0, or a rounding error
#   actual   about 2
import torch
from torch.nn.functional import pad, scaled_dot_product_attention

torch.manual_seed(0)
q, k, v = (torch.randn(2, 4, 32, 64, device="cuda", dtype=torch.bfloat16) for _ in range(3))
right = scaled_dot_product_attention(q, k, v)
for label, padding in (("expected", 8), ("actual  ", 1)):
    wide = pad(v, (0, padding))[..., :64]
    print(label, (scaled_dot_product_attention(q, k, wide) - right).abs().max().item())
