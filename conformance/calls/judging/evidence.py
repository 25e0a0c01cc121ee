"""What a worker saw of a wrong call, as data for the write-up."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from stridecheck.conformance.calls.running.strays import Probe, Stray
from stridecheck.conformance.harness.findings import Divergence

Texts = tuple[str, ...]


class Diagnosis(Enum):
    STRIDES = auto()  # it takes a tensor to be contiguous
    LAST_STRIDE = auto()  # it takes that one to be 1
    DISTANCE = auto()  # it is right on short strides in the same order


class Evidence(NamedTuple):
    extent: str = ""  # how much differs, in words
    tolerance: tuple[float, float] | None = None  # for a script, if tensors were compared
    culprit: str = ""  # PyTorch's own op that is wrong, if the call is right but for that
    differentiable: Texts | None = None  # the results that took a gradient, if that is known
    aspect: str = ""  # what is unwritten: a result, or a gradient
    path: tuple[str, str] | None = None  # to a tensor that the call stored: a root, and from there
    changes: Mapping[str, tuple[str, int]] = {}  # to values, by tensor: which, and its seed
    held: Texts = ()  # the tensors that were laid out within their holders
    is_second: bool = False  # an error may be from the second order of gradients
    starts_packed: bool = True
    needs_steadying: bool = False
    has_labels: bool = False  # such dtypes as float4
    is_random: bool = False
    moves_state: bool = False  # such as a module's buffers
    tensors: Mapping[str, tuple[tuple[int, ...], str]] = {}  # each one's shape and dtype
    # For the picture, by the tensor's name: on the twin, and laid out.
    values: Mapping[str, tuple[Texts, Texts]] = {}
    memory: Mapping[str, tuple[Texts, Texts]] = {}
    stray: Stray | None = None  # the finding itself, or what explains it
    probe: Probe | None = None  # the margins that showed it
    shown_by: Divergence | None = None  # what changed with the poison in a margin
    configs: Texts = ()  # of the autotuned kernels
    agrees: bool | None = None  # whether the packed call agrees with a reference, if there is one
    diagnosis: Diagnosis | None = None
