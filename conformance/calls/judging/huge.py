"""Whether a call is as right past 2^31 elements as it is before."""

from collections.abc import Iterable

import psutil
import torch

from stridecheck.conformance.calls.devices import DeviceLost, minding, wait_for
from stridecheck.conformance.calls.judging.describing import wrong_values
from stridecheck.conformance.calls.judging.refusals import (
    described,
    gist,
    is_deliberate,
    is_from_torch,
)
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.huge import growth_of, wrong_ends
from stridecheck.conformance.calls.running.outcome import Place
from stridecheck.conformance.calls.running.placing import most_far_slices
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.refusal_words import is_out_of_memory
from stridecheck.conformance.rounding.tensors import beyond
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.trial import Trial

_COPIES = 2  # of its tensors, for what a call makes on the way


def past_32_bits(twins: Twins, trial: Trial) -> Divergence | None:
    """Raises NotChecked and DeviceLost."""
    call, has_begun = twins.call, False
    can_reserve = all(map(most_far_slices, call.tensors.values()))
    if not call.remake or twins.given.outcome.launches.accesses or not can_reserve:
        raise NotChecked(Reason.NO_HUGE_SIZE("it needs a compiled kernel, and far strides"))
    try:
        with minding(call.devices):
            rest = call.given[1], call.names, call.options.gradients
            growth = growth_of(call.fn, call.remake, trial.call.sizes, *rest)
            wait_for(call.devices)
            if not growth:
                raise NotChecked(Reason.NO_HUGE_SIZE("its results do not repeat along any size"))
            if _COPIES * growth.size > _free_bytes(call.devices):
                wanted = f"it may take {_COPIES * growth.size / 2**30:,.0f} GiB"
                raise NotChecked(Reason.NO_HUGE_SIZE(wanted))
            has_begun = True
            wrong = wrong_ends(growth)
            wait_for(call.devices)
    except DeviceLost as lost:
        lost.trial = trial if has_begun else None
        raise
    except NotChecked as why:
        raise NotChecked(Reason.NO_HUGE_SIZE(why.gap)) if has_begun else why from None
    except Exception as error:
        is_full = isinstance(error, OSError) or is_out_of_memory(error)
        if is_full or is_deliberate(error) or is_from_torch(error):
            raise NotChecked(Reason.NO_HUGE_SIZE(gist(error))) from None
        return Divergence("raises", "error", None, described(error))
    finally:
        twins.state.restore(())
    for place, (first, last) in wrong.items():
        return wrong_values(Place(*place), first, last, beyond(first, last, 0, 0), None)
    return None


def _free_bytes(devices: Iterable[torch.device]) -> int:
    for device in devices:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return int(psutil.virtual_memory().available)
