"""Arguments for the ops that return views."""

from strategies.arguments.table import Call, arguments, call
from strategies.draft import Draft


@arguments("as_strided")
def as_strided(d: Draft) -> Call:
    x = d.tensor()
    return call(x, x.shape[::-1], x.stride()[::-1])
