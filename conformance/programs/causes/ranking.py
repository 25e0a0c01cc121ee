"""The later an op comes, the more particular it is, and the likelier to be the one at fault."""

from stridecheck.reference_impl.registry import BACKWARD, OPS, REQUIRES_GRAD, Family

_BY_FAMILY = {family: [op for op in OPS if OPS[op].family is family] for family in Family}
_RANKS = {op: at for at, op in enumerate(op for ops in _BY_FAMILY.values() for op in ops)}

PLAIN_OPS = tuple(op for ops in _BY_FAMILY.values() for op in ops[:3])
PLAINEST_WRITE = _BY_FAMILY[Family.WRITE][0]


def rank(op: str) -> int:
    """An op that has no rule comes after all that have one, but for autograd's own: a wrong
    gradient is the fault of the op that it goes through."""
    return -1 if op in (*BACKWARD, REQUIRES_GRAD, "grad") else _RANKS.get(op, len(_RANKS))
