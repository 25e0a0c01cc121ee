"""Go through the sizes of a call until enough are valid, and sum up their surveys."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from stridecheck.reports.gaps import BAR_A_PASS, Gap, Reason
from stridecheck.strategies.calls.plan import Outline
from stridecheck.strategies.calls.sizes import Sizes, draws, in_words, quartered, wanted
from stridecheck.strategies.calls.trial import HUGE, CallKey, Trial

_THOROUGH, _MOST_THOROUGH = 3, 8  # sizes that get every layout; more, to meet each listed value
_NOTHING_TO_VARY = (Reason.NO_OTHER_LAYOUT, Reason.NO_ELEMENTS)
_TOO_LARGE = (Reason.TOO_MANY_ELEMENTS, Reason.TOO_MANY_ACCESSES)
_BAR_A_PASS = (*BAR_A_PASS, Reason.DIES, Reason.BAD_INPUT, Reason.UNFINISHED)


class Survey(NamedTuple):
    """What running a call on packed copies has told."""

    outline: Outline | None = None
    gaps: tuple[Gap, ...] = ()  # what a pass will not speak for
    obstacle: Gap | None = None  # why the call has no full check
    complaint: str = ""  # if that is bad input


class Sizing:
    """A call whose arguments are given has one size."""

    def __init__(self, call: CallKey, seed: int) -> None:
        self._call, self._seed = call, seed if call.seed is None else call.seed
        self.tried: list[Sizes] = []  # and valid
        self.apart: Iterator[Trial] = iter(())  # to follow the latest trials, if one fails
        self._surveys: dict[CallKey, Survey] = {}
        self._thorough: list[Sizes] = []
        self._failing: list[Trial] = []  # at sizes where the packed call raises

    @property
    def has_tried_each_layout(self) -> bool:
        return len(self.tried) >= _THOROUGH

    def __iter__(self) -> Iterator[CallKey]:
        """Each is to be given to `trials` before the next is taken."""
        listed = self._call.listed
        waiting = deque(draws(listed, self._seed))
        while waiting and len(self.tried) + len(self._failing) < wanted(listed):
            if (call := self._call.at(waiting.popleft())) not in self._surveys:
                yield call
                _, _, obstacle, complaint = self._surveys[call]
                if complaint:
                    return
                if obstacle and obstacle.reason in _TOO_LARGE:
                    waiting.appendleft(quartered(call.sizes, listed))

    def trials(self, call: CallKey, survey: Survey) -> list[Trial]:
        is_idle = survey.obstacle and survey.obstacle.reason in _NOTHING_TO_VARY
        is_empty = is_idle and "0" in dict(call.sizes).values()
        self._surveys[call] = Survey() if is_empty else survey
        self.tried += [call.sizes] * bool(is_empty or not survey.obstacle)
        self.apart = iter(())
        if not (outline := survey.outline):
            return []
        # A function that fails at every size is more likely to lack a GPU than to have a bug.
        if survey.obstacle and survey.obstacle.reason is Reason.RAISES:
            self._failing += outline.trials()
            return outline.trials() * bool(self._thorough)
        earlier = self._failing * (not self._thorough and not survey.obstacle)
        met, count = {pair for sizes in self._thorough for pair in sizes}, len(self._thorough)
        is_new = any(call.listed[name] and (name, text) not in met for name, text in call.sizes)
        is_due = count < _MOST_THOROUGH if is_new else count < _THOROUGH and outline.is_cheap
        is_brief = bool(count) and not is_due
        self._thorough += [call.sizes] * (not is_brief and not survey.obstacle)
        outline = outline._replace(is_brief=is_brief, examples=outline.examples * (not count))
        outline = outline._replace(
            asks=tuple(ask for ask in outline.asks if ask != HUGE or not count)
        )
        self.apart = outline.apart()
        return earlier + outline.trials()

    def summed_up(self) -> Survey:
        surveys, op = [*self._surveys.values()], self._call.op
        if not self._call.listed or surveys[-1].complaint:
            return surveys[-1]
        left_out: dict[Reason, list[tuple[CallKey, Gap]]] = {}
        for call, survey in self._surveys.items():
            if survey.obstacle:
                left_out.setdefault(survey.obstacle.reason, []).append((call, survey.obstacle))
        kinds = [
            (len(every), in_words(every[0][0].sizes), every[0][1]) for every in left_out.values()
        ]
        if not (valid := [survey for survey in surveys if survey.outline and not survey.obstacle]):
            if not kinds:
                return Survey(obstacle=Reason.NO_ELEMENTS())
            _, sizes, why = max(kinds, key=lambda kind: (kind[2].reason in _BAR_A_PASS, kind[0]))
            return Survey(obstacle=Reason.NO_VALID_SIZES(len(surveys), sizes, why))
        gaps = [Reason.OTHER_SIZES("; ".join(map(in_words, self.tried))).of(op)]
        for count, sizes, why in kinds:
            gap = Reason.SIZES_LEFT_OUT(count, len(surveys), sizes, why)
            gaps.append(
                gap.of(op, "required", str(self._call)) if why.reason in _BAR_A_PASS else gap.of(op)
            )
        met = {pair for sizes in self.tried for pair in sizes}
        for name, values in self._call.listed.items():
            gaps += [Reason.NEVER_VALID(name, v).of(op) for v in values if (name, v) not in met]
        return Survey(
            valid[0].outline, tuple(dict.fromkeys([*gaps, *(g for s in valid for g in s.gaps)]))
        )
