"""What a run did not check. A gap is data, and becomes words only when it is shown."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal


class Reason(Enum):
    """A report stores the name. The value is the wording, with a place for each fact."""

    # Parts of a call.
    NOT_VARIED = "{} is {}, and was not varied"
    SAME_TENSOR = "{} is {} again, and was not varied alone"
    GLOBAL = "{} is a global, and was not varied"
    TOO_MANY_HELD = "of the {} tensors that it holds, only the first {} were varied"
    NEEDS_ITS_MEMORY = "the tensors that it holds were not varied, as it fails on copies of them"
    LARGE_STORAGE = "{} was not tried in the memory that it shares, which is over {} MiB"
    NO_SECOND_RULE = "second-order gradients, as its backward pass has no backward of its own"
    OTHER_WRITES = "what it writes to a NumPy array, or to a tensor that it does not hold itself"
    FORWARD_MODE = "the forward-mode rule of {} was not run"
    ARGUMENT_SKIPPED = "{} was not varied, as asked"
    LAYOUT_SKIPPED = "{} layouts were not tried, as asked"
    GRADIENTS_SKIPPED = "gradients were left out, as asked"
    NO_GRADIENT = "gradients were left out, as no result has one"
    BACKWARD_RAISES = "its gradients, as the backward pass raises {}"
    NOT_COMPILED = "any torch.compile within it was off, as this version of torch requires"
    NO_FAKE = "it has no fake that runs ({})"
    UNWRITTEN = "{} of the {} elements of {} are never written, and were left out"
    WEAK_INDICES = "the check of {} was weak: its values repeat, and may be indices"
    SCRATCH = "{} was taken for scratch space"
    OPAQUE = "{} is a {}, which cannot be compared"
    UNSTEADY = "{} differs from run to run, and was left out"
    UNSTEADY_ELEMENTS = "{} of the {} elements of {} differ from run to run, and were left out"
    ABOUT_LAYOUT = "{} tells of the layout, whatever the values, and was left out"
    BOUNDS_SKIPPED = "bounds were left out, as asked"
    NO_ORIGIN = "the bounds of pointers that {} makes from integers"
    MORE_CONFIGS = "of its {} autotune configurations, only the first {} were tried"
    NOT_AGAINST_REFERENCE = "{} was not compared with the reference, which gives none"
    NO_FINER_REFERENCE = "the reference's own rounding was not measured, as it fails in float64"
    # Some sizes of a call.
    OTHER_SIZES = "any sizes but {}"
    SIZES_LEFT_OUT = "{} of the {} sizes drawn, such as {}: {}"
    NEVER_VALID = "{}={}, at which no sizes were checked"
    NO_VALID_SIZES = "none of the {} sizes drawn could be checked; at {}, {}"
    ARGS_RAISE = "args raises {}"
    REFERENCE_RAISES = "the reference raises {}"
    SIZES_REFUSED = "it refuses them with {}"
    TOO_MANY_ELEMENTS = "a tensor would have over {} elements"
    TOO_MANY_ACCESSES = "Triton's interpreter would make over {} loads and stores"
    # Some layouts of a call.
    FAILS_WHEN_PACKED = "other layouts, where it fails on packed tensors"
    READS_MARGINS = "some differences, as even its packed result depends on memory outside a tensor"
    REFUSED = "the layouts that it refuses: {}"
    LEFT_TO_NOISE = (
        "in some layouts, up to {} of the {} elements of {}, which ties or rounding decide"
    )
    DROWNED = "some layouts, in which ties or rounding decide most of a result"
    PYTORCH_ROUNDS = (
        "in some layouts PyTorch's ops round otherwise, so their packed values were used"
    )
    SHARED_GRADIENT = "where {} overlaps, only the sum of its copies' gradients was compared"
    NEEDS_ITS_VALUES = "the check was weak: values repeat, and it fails on distinct ones"
    FAILS_IF_EXPANDED = "some overlapping layouts were not tried, as it fails on their values"
    WRITES_TO_EXPANDED = "some overlapping layouts were not tried, as it writes to them"
    LAZY_BITS = "some lazy bits, which PyTorch cannot pass to an op that writes"
    UNSUPPORTED = "some layouts, which the target does not support: {}"
    OTHER_SHAPE = "some layouts, since a tensor had another shape there"
    NO_SUCH_TENSOR = "a layout was for a tensor that the call does not have"
    FAR_DEVICE = "far strides were not tried on {}"
    NO_CUDA_BINDINGS = "far strides and guard pages, which need NVIDIA's package cuda-bindings"
    NO_GUARD_PAGES = "guard pages, as the driver gives none ({})"
    NO_MARGINS = "bounds, for tensors that it allocates on {}"
    NEAR_FOR_PYTORCH = "PyTorch's own ops within it, on far strides or at a guard page"
    NO_HUGE_SIZE = "a size past 2^31 elements: {}"
    NO_GPU_MEMORY = "the GPU ran out of memory"
    LOST_TO_VALUES = "the device faults on values of our making, and is lost ({})"
    SPARED = "the other layouts of {}, which is large and has a finding"
    FAR_TOO_LONG = "far strides were not tried on {}'s dimensions above {}"
    FAR_NO_SPACE = "far strides, for which this system gives no address space"
    FAR_FILLED = "far strides, since an op would touch all the memory between them"
    PYTORCHS = (
        "some far strides or layouts of a module's tensors, on which PyTorch's own {} is wrong"
    )
    # A whole call.
    NO_OTHER_LAYOUT = "none of its tensors can be given another layout"
    ALL_UNSTEADY = "all that it gives differs between two runs on the same arguments"
    NO_MEMORY = "its tensors take {} GiB packed, which is over an eighth of this machine's memory"
    NO_ELEMENTS = "it returns no elements, and writes none to an argument that is compared"
    NEEDS_A_MODE = "it needs a dispatch mode, under which this torch does not compile"
    NOT_INTERPRETED = "Triton's interpreter cannot run {}"
    NOT_ON_THE_CPU = "PyTorch cannot run this on the CPU: {}"
    RAISES = "it raises on packed tensors: {}"
    DIES = "on packed copies, the process {}"
    BAD_INPUT = "{}"
    GONE = "there is no longer such a call"
    UNFINISHED = "the run ended first"
    # One of PyTorch's ops.
    ADDRESSES_STORAGE = "its result is defined by its operand's storage"
    NO_DTYPE = "it takes none of these dtypes on the CPU"
    NO_SAMPLE = "no sample has strided tensors of 2 to {} elements, and only literals besides"
    SAMPLES_FAIL = "its samples cannot be made: {}"
    NO_FORM = "its {} form, in which no sample runs"
    # A call that a test made.
    NONE_RECORDED = "no call with a tensor argument was recorded"
    NOT_KEPT = "{} of the {} calls seen, as a few are kept"
    TRACED = "it was being traced or transformed"
    PROFILED = "a profiler or a CUDA graph would have shown the copy"
    OTHER_PROFILER = "it ran under another profiler"
    GENERATOR = "it is a generator or a coroutine"
    GIVEN_STRIDES = "it is handed a tensor's strides"
    NOT_PLAIN = "its tensors are empty, sparse, or otherwise not plain"
    LAZY_MODULE = "its lazy module had no parameters yet"
    TOO_LARGE = "it holds over {} MiB (--call-size)"
    NOT_COPIED = "it could not be copied ({})"
    RECORDINGS_FULL = "the recordings had reached {} MiB (--call-size)"
    NO_ROOM = "the temporary folder had no room to record it"
    NOT_REBUILT = "it could not be rebuilt outside its test: {}"
    FAILS_ALONE = "it fails outside its test: {}"
    CRASHES_ALONE = "it crashes outside its test: it {}"
    HANGS_ALONE = "it is too slow outside its test (--timeout): it {}"
    WRITES_A_FILE = "it writes to a file: {}"
    UNGUARDED = "it uses {}, and this system cannot guard that"
    SLOW = "only some of its layouts were tried, in {} s (--call-time)"
    RUNS_AWAY = "equal values were kept, as it runs far longer on distinct ones"
    LONG = "the bounds of the tensors that it allocates, as it runs over {} ops"
    NO_TIME = "there was no time left (--time)"
    OUR_FAULT = "stridecheck failed on it (please report this): {}"
    # Programs.
    SLOW_TO_READ = "nine in ten of the large programs, as the target is slow to read"
    LEFT_OPEN = "elements that a tie or a rounded operand leaves open"
    # A report that has only the words. They are shown as they are.
    WORDED = "{0}"

    def __call__(self, *facts: object) -> "Gap":
        return Gap(self, tuple(map(str, facts)))


NEED_A_GPU = (Reason.NOT_INTERPRETED, Reason.NOT_ON_THE_CPU)
BAR_A_PASS = (*NEED_A_GPU, Reason.NO_GPU_MEMORY)
# A part of a check; one of PyTorch's samples; a call that a test made; what a pass needs.
Scope = Literal["part", "sample", "recording", "required"]


@dataclass(frozen=True)
class Gap:
    reason: Reason
    facts: tuple[str, ...] = ()
    scope: Scope = "part"
    op: str = ""
    call: str = ""

    def of(self, op: str, scope: Scope = "part", call: str = "") -> "Gap":
        return Gap(self.reason, self.facts, scope, op, call)

    def __str__(self) -> str:
        return self.reason.value.format(*self.facts)

    def __lt__(self, other: "Gap") -> bool:
        return repr(self) < repr(other)


class NotChecked(Exception):
    """What was being tried cannot be."""

    def __init__(self, gap: Gap) -> None:
        super().__init__(gap)
        self.gap = gap
