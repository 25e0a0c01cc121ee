"""Which moves suit a mode's examples."""

from typing import Any

from conformance.modes.calls import Calls
from conformance.modes.interface import AnyMode
from conformance.reduce.programs import ProgramReducer
from conformance.reduce.reducer import Reducer
from conformance.reduce.trials import TrialReducer


def reducer_for(mode: AnyMode) -> type[Reducer[Any]]:
    return TrialReducer if isinstance(mode, Calls) else ProgramReducer
