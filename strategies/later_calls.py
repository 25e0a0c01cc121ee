"""Call a compiled function again, on other inputs."""

from contextlib import suppress
from dataclasses import replace

from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.strategies.draft import Abandon, Draft
from stridecheck.strategies.idioms import Run, finishes
from stridecheck.strategies.patterns import draw_layout, resized

Layouts = dict[str, Layout]  # of the parameters that get a new tensor


def called_twice(draft: Draft, program: Program, run: Run) -> Program | None:
    """Add a call on inputs of the same shapes, with other layouts, and perhaps one storage."""
    layouts = _laid_anew(draft, _first_layouts(draft, program))
    return _with_calls(draft, program, [layouts], draft.one_in(2), run)


def called_three_times(draft: Draft, program: Program, run: Run) -> Program | None:
    """A second call with another size makes that size symbolic, and a third with yet another gets
    the same graph. If the steps take no other size, it is the strides that change."""
    first = _first_layouts(draft, program)
    sizes = sorted({size for layout in first.values() for size in layout.sizes if size > 1})
    for size in draft.shuffled(sizes)[:3]:
        calls = [_grown(first, size, size + more) for more in draft.shuffled((1, 2, 3))[:2]]
        if longer := _with_calls(draft, program, calls, False, run):
            return longer
    return _with_calls(draft, program, [_laid_anew(draft, first)] * 2, False, run)


def _first_layouts(draft: Draft, program: Program) -> Layouts:
    before = run_steps(program.setup)
    return {name: before[name].layout for name in program.params if name not in draft.literals}


def _laid_anew(draft: Draft, layouts: Layouts) -> Layouts:
    return {name: draw_layout(draft, layout.sizes) for name, layout in layouts.items()}


def _grown(layouts: Layouts, old: int, new: int) -> Layouts:
    return {
        name: resized(layout, tuple(new if size == old else size for size in layout.sizes))
        for name, layout in layouts.items()
    }


def _with_calls(
    draft: Draft, program: Program, calls: list[Layouts], shared: bool, run: Run
) -> Program | None:
    prepared = len(draft.setup)
    with suppress(Abandon):
        made = [_inputs(draft, layouts, shared) for layouts in calls]
        more = [tuple(inputs.get(name, name) for name in program.params) for inputs in made]
        steps = [moment.step for moment in draft.setup[prepared:] if moment.step]
        longer = replace(program, setup=(*program.setup, *steps), calls=(*program.calls, *more))
        if finishes(longer, run(longer)):
            return longer
    return None


def _inputs(draft: Draft, layouts: Layouts, shared: bool) -> dict[str, str]:
    bases: dict[object, str] = {}
    inputs = {}
    for name, layout in layouts.items():
        dtype = draft.outer[name].dtype
        key = dtype if shared else name
        if key not in bases:
            bases[key] = draft.storage_for([*layouts.values()] if shared else [layout], dtype)
        inputs[name] = draft.view_of(bases[key], layout)
    return inputs
