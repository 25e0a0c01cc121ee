"""Check an op-by-op target: run each step, then look."""

from itertools import product

from conformance.checking.compare import Comparison, Divergence, compare_errors, worst
from conformance.checking.freedoms import first_free
from conformance.checking.looking import keep
from conformance.checking.pulse import SETUP
from conformance.checking.subject import Subject
from conformance.checking.tally import Passed, Tally
from reference_impl.program import Step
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
        setup = walk.follow(SETUP, trace.setup, len(trace.setup), outer)
        body: list[Moment] = []
        for call, (names, moments) in enumerate(zip(program.calls, trace.calls)):
            scope = {p: outer[name] for p, name in zip(program.params, names) if name in outer}
            limit = first_free(subject.target.freedoms, trace, moments)
            body += walk.follow(call, moments, limit, scope)
    if walk.found or any(moment.step for moment in body):  # making inputs is no pass by itself
        tally.compared(setup + body)
    return walk.found


class _Walk:
    def __init__(self, subject: Subject, tally: Tally) -> None:
        self.found: Divergence | None = None
        self._subject = subject
        self._tally = tally
        self._comparison = Comparison(subject)
        self._probes = subject.write and not subject.observers["storage"]  # see sharing by writing
        self._stopped = False  # the two sides are no longer known to be in the same state
        self._gaps = False  # some variables were never made

    def follow(self, call: int, moments: list[Moment], limit: int, scope: Scope) -> list[Moment]:
        """Compare the first `limit` moments, as far as possible. Returns those compared."""
        self._comparison.forget_storages()  # they go by names, and each call has its own
        compared = []
        beat = self._subject.pulse.beat
        for at, moment in enumerate(moments):
            step = moment.step
            if at == limit:
                self._stopped = True
            if self._stopped or (self._gaps and step and not scope.keys() >= set(step.operands)):
                self._pass_over("not_checked", step)
                continue
            beat(call, at)
            try:
                found = self._step(step, moment, scope) if step else self._end(moments, scope)
            except _Unsupported:
                self._pass_over("unsupported", step)
                continue
            compared.append(moment)
            if found:
                self._note(found._replace(call=call, at=at), moment, scope)
        return compared

    def _pass_over(self, why: Passed, step: Step | None) -> None:
        self._tally.count(why, [step])
        self._gaps = True
        self._stopped |= bool(step and step.mutates)

    def _step(self, step: Step, moment: Moment, scope: Scope) -> Divergence | None:
        subject, refusal = self._subject, moment.error
        try:
            result = subject.call(step, scope)
        except Exception as error:
            of_errors = compare_errors(subject, refusal, [error])
            if of_errors and subject.is_unsupported(step, error):
                raise _Unsupported from None
            if not refusal:
                return of_errors
            found = self._look(moment, scope, step.mutates)
            return worst([found, of_errors]) if of_errors else found
        if refusal:
            return compare_errors(subject, refusal, [])
        try:
            bind(step, result, scope)
        except (TypeError, ValueError):
            count = len(result) if isinstance(result, tuple | list) else "not a sequence"
            return Divergence("shape", "results", len(step.results), count)
        found = self._look(moment, scope, step.mutates)
        if self._probes and not (found and found.kind in ("value", "shape")):
            return self._probe(step, moment, scope) or found
        return found

    def _end(self, moments: list[Moment], scope: Scope) -> Divergence | None:
        """See everything, unless the last step was a mutation and so has just done that."""
        last = moments[-2].step if len(moments) > 1 else None
        return None if last and last.mutates else self._look(moments[-1], scope, afresh=True)

    def _look(self, moment: Moment, scope: Scope, afresh: bool) -> Divergence | None:
        sights = moment.sights
        if self._gaps:
            sights = [sight for sight in sights if sight.name in scope]
        if afresh:
            self._comparison.forget_storages()
        return self._comparison.compare(sights, scope)

    def _probe(self, step: Step, moment: Moment, scope: Scope) -> Divergence | None:
        """Whether each result shares memory with the first operand, as it should."""
        sights = {sight.name: sight for sight in moment.sights}
        for name, operand in product(step.results, step.operands[:1]):
            if found := self._comparison.probe_sharing(sights[name], sights[operand], scope):
                return found
        return None

    def _note(self, divergence: Divergence, moment: Moment, scope: Scope) -> None:
        held = divergence.kind in self._subject.held_to
        if held or not self.found:
            self.found = divergence._replace(seen=keep(self._subject, moment.sights, scope))
        # With other strides, a later `reshape` or `as_strided` would differ and not be to blame.
        self._stopped = held or divergence.kind not in ("error-type", "cosmetic")
