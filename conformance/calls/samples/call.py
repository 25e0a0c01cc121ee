"""A sample as a call on a target."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.calls.samples.forms import Form, focus_of
from stridecheck.conformance.calls.samples.spelling import Spelled
from stridecheck.conformance.targets.target import Target
from stridecheck.conformance.torch_internals.dynamo import may_run_uncompiled
from stridecheck.conformance.torch_internals.modes import dispatch_mode


class NotCompiled(Exception):
    pass


class SampleCall(Call):
    needs_its_backward = is_chosen = has_margins = False
    prefers_no_mode = tries_everything = True
    draws_layouts = False

    def __init__(self, spelled: Spelled, form: Form, target: Target, device: torch.device) -> None:
        tensors = [
            x.detach().to(device).requires_grad_(x.requires_grad) for x in spelled.tensors.values()
        ]
        super().__init__(spelled.compiled(), tensors, None, {"scratch": []})
        self.spelled, self.target = spelled, target
        self.focus = focus_of(spelled, form)
        self.lays_out_saved, self.compiles = not target.compile, bool(target.compile)
        self._compiled: dict[str, Callable[..., Any]] = {}

    @property
    def expression(self) -> str:
        return self.spelled.expression

    def run(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """A compiler starts afresh on each layout, so that no result depends on an earlier one."""
        surveying = may_run_uncompiled() and isinstance(dispatch_mode(), Steady)
        if not self.target.compile or surveying:
            return self.fn(*args)
        layouts = repr([(x.stride(), x.storage_offset(), x.is_conj(), x.is_neg()) for x in args])
        if layouts in self._compiled:
            return self._compiled[layouts](*args)
        self._compiled.clear()
        proof: Callable[[], int | None] = self.target.proof or (lambda: None)
        before, compiled = proof(), self.target.compile(self.spelled.compiled())
        result = compiled(*args)
        if before is not None and proof() == before:
            raise NotCompiled("the compiler left it to eager PyTorch")
        self._compiled[layouts] = compiled
        return result

    def context(self) -> AbstractContextManager[Any]:
        return self.target.context() if self.target.context else nullcontext()

    def is_unsupported(self, error: BaseException) -> bool:
        declined = isinstance(error, Exception) and self.target.unsupported(error)
        return declined or isinstance(error, NotCompiled)
