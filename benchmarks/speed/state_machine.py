"""The baseline: view ops on torch, driven by a Hypothesis state machine as one usually writes it.

It runs each op and reads what a differential test would compare. It has no reference to run and
compares nothing, so it does less for a step than stridecheck does.
"""

from time import process_time

import torch
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)


class Views(RuleBasedStateMachine):
    steps = 0

    def observe(self, x: torch.Tensor) -> None:
        self.x = x
        self.seen = (x.shape, x.stride(), x.storage_offset(), x.is_contiguous(), x.tolist())
        self.storage = x.untyped_storage().data_ptr()
        Views.steps += 1

    def dims(self) -> st.SearchStrategy[int]:
        return st.integers(0, self.x.dim() - 1)

    @initialize(shape=st.lists(st.integers(1, 4), min_size=1, max_size=4))
    def create(self, shape: list[int]) -> None:
        self.observe(torch.arange(torch.Size(shape).numel()).view(shape))

    @rule(data=st.data())
    def transpose(self, data: st.DataObject) -> None:
        self.observe(self.x.transpose(data.draw(self.dims()), data.draw(self.dims())))

    @rule(data=st.data())
    def permute(self, data: st.DataObject) -> None:
        self.observe(self.x.permute(data.draw(st.permutations(range(self.x.dim())))))

    @rule(data=st.data())
    def narrow(self, data: st.DataObject) -> None:
        dim = data.draw(self.dims())
        start = data.draw(st.integers(0, self.x.shape[dim] - 1))
        length = data.draw(st.integers(1, self.x.shape[dim] - start))
        self.observe(self.x.narrow(dim, start, length))

    @precondition(lambda self: self.x.dim() > 1)
    @rule(data=st.data())
    def select(self, data: st.DataObject) -> None:
        dim = data.draw(self.dims())
        self.observe(self.x.select(dim, data.draw(st.integers(0, self.x.shape[dim] - 1))))

    @precondition(lambda self: self.x.dim() < 5)
    @rule(data=st.data())
    def unsqueeze(self, data: st.DataObject) -> None:
        self.observe(self.x.unsqueeze(data.draw(st.integers(0, self.x.dim()))))

    @rule(data=st.data())
    def reshape(self, data: st.DataObject) -> None:
        count = self.x.numel()
        rows = data.draw(st.sampled_from([n for n in range(1, count + 1) if count % n == 0]))
        self.observe(self.x.reshape(rows, -1))

    @rule()
    def contiguous(self) -> None:
        self.observe(self.x.contiguous())


def steps_and_seconds(examples: int, length: int) -> tuple[int, float]:
    """The steps that ran, at most `length` to an example, and the CPU seconds that they took."""
    chosen = settings(
        max_examples=examples,
        stateful_step_count=length,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    Views.steps, start = 0, process_time()
    run_state_machine_as_test(Views, settings=chosen)
    return Views.steps, process_time() - start
