"""What an error on one layout means: a refusal, something that cannot be checked, or a finding."""

from stridecheck.conformance.calls.judging.refusals import (
    gist,
    is_deliberate,
    is_from_a_lazy_bits_fallback,
    site_of,
    writes_to_overlap,
)
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.runs import Tile
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.trial import INCOMING, Trial


def is_refusal(twins: Twins, trial: Trial, error: BaseException) -> bool:
    """Raises NotChecked."""
    call = twins.call
    lazy = any("negative" in laid or "conjugate" in laid for _, laid in trial.layouts)
    if lazy and not call.own_op and is_from_a_lazy_bits_fallback(error):
        raise NotChecked(Reason.LAZY_BITS())
    # A caller chooses what an argument looks like, but autograd expands gradients by itself.
    written = {n for n in twins.expectation(trial).outcome.written if not is_among(n, [INCOMING])}
    written |= call.held.keys()  # through `.data`, a write of equal values leaves no trace
    if writes_to_overlap(error) and any(
        laid.overlaps and n in written for n, laid in trial.layouts
    ):
        return True
    refused = is_deliberate(error, call.own_op, lambda: twins.outcome(trial))
    if refused and call.prefers_no_mode:  # only a dispatch mode can tell which op raised
        watched = twins.outcome(trial, Watch).error
        refused = watched is not None and is_deliberate(watched, call.own_op)
    if not refused and call.is_unsupported(error):
        raise NotChecked(Reason.UNSUPPORTED(gist(error)))
    return refused and (bool(call.own_op) or _ignores_values(twins, trial, error))


def _ignores_values(twins: Twins, trial: Trial, error: BaseException) -> bool:
    """No read can be wrong where all the memory holds one value, so only a refusal is left. If
    the call rejects such values, memory gets the packed ones, for a read that ignores strides."""
    site, names = site_of(error), frozenset(name for name, _ in trial.layouts)
    if (site, names) in twins.refusals:
        return True
    constant = Tile(names, 0 if trial.is_far else 1)  # the gaps of a far tensor hold zeros
    if rejected := site_of(twins.tiled_twin(trial, constant).error):
        refused = rejected != site and bool(twins.outcome(trial, tile=Tile(names)).error)
    else:
        refused = site_of(twins.outcome(trial, tile=constant).error) == site
    twins.refusals |= {(site, names)} if refused else set()
    return refused
