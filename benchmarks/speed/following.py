"""What `explain --run` costs a small transformer's training step, in time and in memory."""

import gc
import tracemalloc
from collections.abc import Iterator
from statistics import median
from timeit import timeit

import torch
from torch import nn

from stridecheck import explaining

HEADS = 4


class Block(nn.Module):
    """Attention is written out, so that each of its views is followed."""

    def __init__(self, width):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        parts = self.qkv(self.norm(x)).chunk(3, -1)
        q, k, v = (part.view(*x.shape[:2], HEADS, -1).transpose(1, 2) for part in parts)
        mixed = (q @ k.mT / k.size(-1) ** 0.5).softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(x)


def training_step(batch: int, tokens: int, width: int):
    model = nn.Sequential(
        nn.Embedding(100, width), Block(width), Block(width), nn.Linear(width, 100)
    )
    optimizer, text = torch.optim.AdamW(model.parameters()), torch.randint(100, (batch, tokens + 1))

    def step():
        optimizer.zero_grad()
        logits = model(text[:, :-1]).flatten(0, 1)
        nn.functional.cross_entropy(logits, text[:, 1:].flatten()).backward()
        optimizer.step()

    step()
    return step


def slowdown(step, steps: int) -> tuple[float, float]:
    alone = timeit(step, number=steps)
    with explaining():
        return timeit(step, number=steps) / alone, alone / steps


def held_after(step, steps: int) -> int:
    timeit(step, number=steps)
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def measure(scale: float) -> Iterator[str]:
    for sizes in ((8, 64, 128), (4, 16, 32)):
        step = training_step(*sizes)
        ratios, seconds = zip(*(slowdown(step, max(round(10 * scale), 1)) for _ in range(9)))
        yield (
            f"batch, tokens and width {sizes}: {median(ratios):.2f} times a step of "
            f"{median(seconds) * 1000:.1f} ms"
        )
    steps = max(round(200 * scale), 1)
    tracemalloc.start()
    with explaining():
        early, late = held_after(step, steps), held_after(step, 9 * steps)
    tracemalloc.stop()
    yield f"after 10 times as many steps, Python holds {late / early:.2f} times {early >> 10} KiB"
