"""End a program in a backward pass."""

from dataclasses import replace

from stridecheck.reference_impl.program import Program, Ref, Step
from stridecheck.reference_impl.registry import Form, reads_storage
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments import GRADIENT
from stridecheck.strategies.arguments.unmodelled.subjects import scrambled
from stridecheck.strategies.draft import Abandon, Draft
from stridecheck.strategies.inputs import leaf_step


def with_backward(draft: Draft, program: Program, whole: bool) -> Program:
    """With the gradient of its last result for one input. Autograd may yet refuse that."""
    # Eager's gradient of `as_strided` outside the input's own elements is not the true one.
    if any(reads_storage(step.op) for step in program.body):
        raise Abandon
    sources = {name: [name] for name in program.params if _is_float(draft, name)}
    for step in program.body:
        found = [source for name in step.operands for source in sources.get(name, ())]
        sources |= {name: found for name in step.results if found and _is_float(draft, name)}
    if not (made := [name for name in sources if name not in program.params]):
        raise Abandon
    result, leaf, prepared = made[-1], draft.pick(sources[made[-1]]), len(draft.setup)
    scrambled(draft, draft.scope[result].shape, draft.scope[result].dtype, small=True)
    incoming = draft.inputs[-1]
    setup = [moment.step for moment in draft.setup[prepared:] if moment.step]
    step = Step(GRADIENT, Form.FUNCTION, tuple(map(Ref, (result, leaf, incoming))), (), ("grad",))
    params = (*program.params, incoming)
    return replace(
        program,
        setup=(*program.setup, *setup, leaf_step(leaf, "leaf")),
        params=params,
        body=(*program.body, step._replace(after=whole)),
        returns=tuple(dict.fromkeys((*program.returns, result))) if whole else (),
        calls=(tuple("leaf" if name == leaf else name for name in params),),
    )


def _is_float(draft: Draft, name: str) -> bool:
    x = draft.scope.get(name)
    return type(x) is Tensor and x.dtype.is_floating_point and x.numel() > 0
