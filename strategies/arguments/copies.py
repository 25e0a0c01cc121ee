"""Arguments for `repeat`, and for the `*_copy` family, which takes those of its views."""

from stridecheck.reference_impl.ops.copies import COPIED_VIEWS
from stridecheck.reference_impl.registry import Form
from stridecheck.strategies.arguments.common import changed, with_sizes
from stridecheck.strategies.arguments.pieces import split_evenly
from stridecheck.strategies.arguments.table import GENERATORS, Call, Generator, arguments, call
from stridecheck.strategies.arguments.windows import added_dims, stretch
from stridecheck.strategies.draft import Draft


@arguments("repeat", weight=2)
def repeat(d: Draft) -> Call:
    x = d.tensor()
    counts = stretch(d, x.numel(), x.ndim + added_dims(d, x))
    if d.invalid:
        too_few = x.ndim and d.one_in(2)
        return with_sizes(
            d, x, counts[: x.ndim - 1] if too_few else changed(d, counts, -1), "repeats"
        )
    return with_sizes(d, x, counts, "repeats")


def _as_function(view: str) -> Generator:
    def generate(d: Draft) -> Call:
        args, kwargs, forms = (split_evenly if view == "split" else GENERATORS[view])(d)
        if forms == (Form.METHOD,) and not kwargs:  # sizes one by one
            return call(args[0], args[1:])
        return call(*args, **kwargs)

    return generate


for _view in ("view", "narrow", *COPIED_VIEWS):
    arguments(f"{_view}_copy")(_as_function(_view))
arguments("alias_copy")(_as_function("detach"))
