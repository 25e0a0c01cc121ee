"""Whether an error means "not offered". A word in its text is not enough: a bug can have any."""

import inspect
import re
from collections.abc import Callable
from traceback import walk_tb
from types import FrameType

PROGRAM_FILE = "<program>"  # the file name of a program that is defined for a compiler
_INTERPRETER = "stridecheck.reference_impl.program.interpret"
_NO_SUCH_PARAMETER = re.compile(
    r"unexpected keyword argument ['\"](\w+)|no keyword arguments"
    r"|takes .* positional arguments? but"
)

Test = Callable[[Exception], bool]


def says_unsupported(error: Exception) -> bool:
    """The library's own clear word that it does not offer what was asked."""
    return isinstance(error, NotImplementedError) or _lacks_parameter(error)


def or_message(kind: type[Exception], *openings: str, otherwise: Test = says_unsupported) -> Test:
    """Also an error of this class whose message opens with one of these patterns."""
    opening = re.compile("|".join(openings))
    return lambda error: (
        otherwise(error) or (type(error) is kind and bool(opening.match(str(error))))
    )


def either(usual: Test, own: Test | None) -> Test:
    """`own` is also asked about the error of a back end, which torch.compile wraps."""
    if own is None:
        return usual
    return lambda error: usual(error) or own(getattr(error, "inner_exception", error))


# To autograd, every result of a tensor subclass is a view, so none can use `detach_`.
says_unsupported_by_subclass = or_message(RuntimeError, "Can't detach views in-place")


def _lacks_parameter(error: Exception) -> bool:
    """The step's own call did not fit, as opposed to one that the op made by itself."""
    found = _NO_SUCH_PARAMETER.search(str(error)) if isinstance(error, TypeError) else None
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    calls = [at for at, frame in enumerate(frames) if _calls_steps(frame)]
    if not found or not calls:
        return False
    return all(found[1] in _keywords_passed_on(frame) for frame in frames[calls[-1] + 1 :])


def _calls_steps(frame: FrameType) -> bool:
    return (
        frame.f_code.co_filename == PROGRAM_FILE or frame.f_globals.get("__name__") == _INTERPRETER
    )


def _keywords_passed_on(frame: FrameType) -> list[str]:
    """What a wrapper took as `**keywords`."""
    arguments = inspect.getargvalues(frame)
    return list(arguments.locals.get(arguments.keywords or "", ()))
