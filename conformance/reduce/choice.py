"""Which moves suit a mode's examples."""

from typing import Any

from stridecheck.conformance.modes.calls import Calls
from stridecheck.conformance.modes.interface import AnyMode
from stridecheck.conformance.reduce.programs import ProgramReducer
from stridecheck.conformance.reduce.reducer import Reducer
from stridecheck.conformance.reduce.trials import TrialReducer


def reducer_for(mode: AnyMode) -> type[Reducer[Any]]:
    return TrialReducer if isinstance(mode, Calls) else ProgramReducer
