"""Which moves suit a mode's examples."""

from typing import Any

from stridecheck.conformance.calls.checker import Calls
from stridecheck.conformance.harness.interface import AnyMode
from stridecheck.conformance.harness.reduction import Reducer
from stridecheck.conformance.programs.reduce.programs import ProgramReducer
from stridecheck.conformance.programs.reduce.trials import TrialReducer


def reducer_for(mode: AnyMode) -> type[Reducer[Any]]:
    return TrialReducer if isinstance(mode, Calls) else ProgramReducer
