import torch
from einops import einsum, pack, rearrange, reduce, repeat, unpack
from einops.layers.torch import EinMix, Rearrange, Reduce


def learnt(*shape):
    return torch.randn(shape, requires_grad=True)


def calls():
    for pattern in ("b c h w -> b h w c", "b c h w -> b (c h w)", "b c h w -> (b w) (h c)"):
        yield rearrange, (learnt(2, 3, 4, 6), pattern)
    yield rearrange, (learnt(2, 3, 4, 6), "b c (h p) (w q) -> b (h w) (p q c)"), {"p": 2, "q": 2}
    yield rearrange, ([learnt(3, 4), learnt(3, 4)], "n h w -> h (n w)")
    for how in ("sum", "mean", "max", "min", "prod"):
        yield reduce, (learnt(2, 3, 4, 6), "b c (h 2) (w 2) -> b c h w", how)
    yield reduce, (torch.rand(4, 6) > 0.7, "h w -> h", "any")
    yield repeat, (learnt(3, 4), "h w -> h w c"), {"c": 3}
    yield repeat, (learnt(3, 4), "h w -> (h 2) (2 w)")
    yield einsum, (learnt(2, 3, 4), learnt(2, 5, 4), "b i d, b j d -> b i j")
    yield einsum, (learnt(4, 4), "i i -> i")
    yield pack, ([learnt(2, 3, 4), learnt(2, 4), learnt(2, 2, 3, 4)], "b * d")
    yield unpack, (learnt(2, 10, 4), [(3,), (), (2, 3)], "b * d")
    yield Rearrange("b c h w -> b (h w) c"), (learnt(2, 3, 4, 6),)
    yield Reduce("b c h w -> b c", "mean"), (learnt(2, 3, 4, 6),)
    yield EinMix("b t c -> b t d", "c d", "d", c=4, d=5), (learnt(2, 3, 4),)
