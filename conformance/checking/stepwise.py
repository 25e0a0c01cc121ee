"""Check an op-by-op target: run each step, then look."""

from conformance.checking.compare import Comparison, Divergence, compare_errors
from conformance.checking.freedoms import first_free
from conformance.checking.pulse import SETUP
from conformance.checking.subject import Subject
from conformance.checking.tally import Tally
from reference_impl.program.interpret import Scope, bind
from reference_impl.program.trace import Moment
from strategies.generate import Generated


class _Unsupported(Exception):
    pass


def check_stepwise(subject: Subject, case: Generated, tally: Tally) -> Divergence | None:
    """The first divergence that the target is held to, or else the first that it is not."""
    program, trace = case
    walk = _Walk(subject, tally)
    outer: Scope = {}
    with subject.context():
        walk.follow(SETUP, trace.setup, len(trace.setup), outer)
        for call, (names, moments) in enumerate(zip(program.calls, trace.calls)):
            scope = {p: outer[name] for p, name in zip(program.params, names) if name in outer}
            walk.follow(call, moments, first_free(subject.target.freedoms, trace, moments), scope)
    return walk.found


class _Walk:
    def __init__(self, subject: Subject, tally: Tally) -> None:
        self.found: Divergence | None = None
        self._subject = subject
        self._tally = tally
        self._comparison = Comparison(subject)
        self._stopped = False  # the two sides are no longer known to be in the same state
        self._gaps = False  # some variables were never made

    def follow(self, call: int, moments: list[Moment], limit: int, scope: Scope) -> None:
        """Compare the first `limit` moments, and count the others as not checked."""
        compared = []
        for at, moment in enumerate(moments):
            step = moment.step
            self._stopped |= at == limit
            if self._stopped or (self._gaps and step and not scope.keys() >= set(step.operands)):
                self._tally.count("not_checked", [step])
                self._stopped |= bool(step and step.mutates)
                continue
            self._subject.pulse.beat(call, at)
            try:
                divergence = self._compare(moment, scope)
            except _Unsupported:
                self._tally.count("unsupported", [step])
                self._gaps = True
                self._stopped = bool(step and step.mutates)
                continue
            compared.append(moment)
            if divergence:
                self._note(divergence._replace(call=call, at=at), moment, scope)
        self._tally.compared(compared)

    def _compare(self, moment: Moment, scope: Scope) -> Divergence | None:
        step, refusal, _, sights = moment
        subject, comparison = self._subject, self._comparison
        of_errors = None
        if step:
            try:
                result = subject.call(step, scope)
            except Exception as error:
                of_errors = compare_errors(subject, refusal, [error])
                if of_errors and subject.is_unsupported(step, error):
                    raise _Unsupported from None
                if not refusal:
                    return of_errors
            else:
                if refusal:
                    return compare_errors(subject, refusal, [])
                try:
                    bind(step, result, scope)
                except (TypeError, ValueError):
                    count = len(result) if isinstance(result, tuple | list) else "not a sequence"
                    return Divergence("shape", "results", len(step.results), count)
        if self._gaps:
            sights = [sight for sight in sights if sight.name in scope]
        if not step or step.mutates:
            comparison.forget_storages()
        divergence = comparison.compare(sights, scope)
        if not subject.observers["storage"] and step and step.results and step.operands:
            divergence = self._with_sharing(divergence, moment, scope)
        if divergence and of_errors:
            return max(divergence, of_errors, key=lambda found: found.severity)
        return divergence or of_errors

    def _with_sharing(
        self, divergence: Divergence | None, moment: Moment, scope: Scope
    ) -> Divergence | None:
        step = moment.step
        assert step is not None
        if moment.error or (divergence and divergence.kind in ("value", "shape")):
            return divergence
        sights = {sight.name: sight for sight in moment.sights}
        for name in step.results:
            if found := self._comparison.probe_sharing(
                sights[name], sights[step.operands[0]], scope
            ):
                return found
        return divergence

    def _note(self, divergence: Divergence, moment: Moment, scope: Scope) -> None:
        held = divergence.kind in self._subject.held_to
        if held or not self.found:
            self.found = divergence._replace(seen=self._comparison.keep(moment.sights, scope))
        # After a difference in layout alone, or in an error's class, the values still agree.
        self._stopped = held or divergence.kind not in ("stride", "error-type", "cosmetic")
