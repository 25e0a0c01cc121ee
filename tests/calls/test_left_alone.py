"""What a function changes besides its result is as it was once `check_layouts` has ended."""

import array
import copy
import sys
from collections import OrderedDict, deque
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from types import ModuleType, SimpleNamespace

import numpy
import pytest
import torch
from torch import nn, randn
from torch._subclasses import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

from benchmarks.functions.kernels import as_packed, learnt
from stridecheck import check_layouts

check = partial(check_layouts, examples=0)


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


@pytest.mark.parametrize("steps_before", [0, 1])
@pytest.mark.parametrize("given", [False, True], ids=["held", "given"])
def test_an_optimizer_and_its_scheduler_do_not_advance(steps_before, given):
    model = nn.Linear(8, 2)
    adam = torch.optim.Adam(model.parameters())
    schedule, scaler = torch.optim.lr_scheduler.StepLR(adam, 1), torch.amp.GradScaler("cpu")

    def step(x, optimizer, scheduler):
        optimizer.zero_grad()
        scaler.scale(model(x).square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        scheduler.step()
        return model(x).detach()

    def state():
        held = model, adam, schedule, scaler
        return repr([*(each.state_dict() for each in held), model.weight.grad])

    for _ in range(steps_before):
        step(randn(4, 8), adam, schedule)
    before = state()
    if given:
        checked = check(step, (randn(4, 8), adam, schedule))
    else:
        checked = check(lambda x: step(x, adam, schedule), (randn(4, 8),))
    assert (state(), "differ from run to run" in str(checked)) == (before, False)


def test_a_home_made_optimizer_keeps_its_count_with_its_tensors():
    class Momentum:
        def __init__(self):
            self.steps, self.moments = 0, [torch.zeros(4, 8)]

        def step(self, x):
            self.steps += 1
            return self.moments[0].add_(x) * 2

    optimizer = Momentum()
    check(optimizer.step, (randn(4, 8),))
    assert (optimizer.steps, optimizer.moments[0].any()) == (0, False)


@pytest.mark.parametrize("kind", [nn.Parameter, torch.clone])
def test_a_tensors_attributes_are_kept(kind):
    def accumulate(x, w):
        w.main_grad.add_(x)
        w.notes["seen"] = True
        return w.main_grad * w

    w = kind(randn(4, 8))
    w.main_grad, w.notes = torch.zeros(4, 8), {}
    check(accumulate, (randn(4, 8), w))
    check(lambda x: accumulate(x, w), (randn(4, 8),))
    assert (w.main_grad.any(), w.notes) == (False, {})


@dataclass(slots=True, frozen=True)
class Slotted:
    total: torch.Tensor


def in_a_class(total):
    class Holder:
        held = total

        def __call__(self, x):
            return type(self).held.add_(x) * 2

    return Holder()


def in_a_module(total):
    home = ModuleType("home")
    home.inner = ModuleType("home.inner")
    home.inner.total = total
    return lambda x: home.inner.total.add_(x) * 2


def in_globals(source, total):
    exec(source, scope := {"__name__": "theirs", "total": total, "torch": torch})
    return scope["fn"]


def in_a_custom_op(total):
    @torch.library.custom_op("left_alone::accumulate", mutates_args=())
    def accumulate(x: torch.Tensor) -> torch.Tensor:
        return total.add_(x) * 2

    in_a_custom_op.kept = accumulate
    return torch.ops.left_alone.accumulate


def through(wrap, unwrap):
    def make(total):
        held = wrap(total)
        return lambda x: unwrap(held).add_(x) * 2

    return make


def deep(held):
    for _ in range(30):
        held = SimpleNamespace(inner=held)
    return held


def innermost(held):
    return innermost(held.inner) if isinstance(held, SimpleNamespace) else held


A_FUNCTION = """
class Accumulate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x): return total.add_(x) * 2
fn = Accumulate.apply
"""
A_METHOD = """
class Helper:
    def accumulate(self, x): return total.add_(x) * 2
helper = Helper()
def fn(x): return helper.accumulate(x)
"""
WAYS = {
    "method": partial(in_globals, A_METHOD),
    "slots": through(Slotted, lambda held: held.total),
    "deque": through(lambda x: deque([x]), lambda held: held[0]),
    "set": through(lambda x: {x}, lambda held: next(iter(held))),
    "deep": through(deep, innermost),
    "dataset": through(torch.utils.data.TensorDataset, lambda held: held.tensors[0]),
    "cached getter": through(lambda x: lru_cache(lambda: x), lambda held: held()),
    "NumPy's view": through(torch.Tensor.numpy, torch.from_numpy),
    "class": in_a_class,
    "module": in_a_module,
    "custom op": in_a_custom_op,
    "comprehension": partial(in_globals, "def fn(x): return [total.add_(y) * 2 for y in [x]]"),
    "Function": partial(in_globals, A_FUNCTION),
    "built-in method": lambda total: total.add_,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_tensor_is_restored_however_it_is_referred_to(way):
    total = torch.zeros(4, 8)
    assert check(WAYS[way](total), (randn(4, 8),)).compared > 5
    assert not total.any()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "change"),
    [
        (lambda: torch.zeros(3), torch.Tensor.neg_),
        (lambda: randn(3, dtype=torch.complex128).conj(), torch.Tensor.neg_),
        (lambda: randn(3).expand(2, 3), lambda x: x[0].add_(1)),
        (lambda: randn(3, 2), torch.Tensor.t_),
        (lambda: randn(3), lambda x: x.resize_(50).fill_(1)),
        (lambda: randn(3), lambda x: x.untyped_storage().resize_(0)),
        (lambda: randn(3), torch.Tensor.requires_grad_),
        (lambda: randn(3), lambda x: setattr(x, "data", x.double())),
        (lambda: randn(3), lambda x: setattr(x, "grad", x + 1)),
        (torch.inference_mode()(lambda: randn(3)), torch.inference_mode()(torch.Tensor.neg_)),
        (lambda: torch.eye(3).to_sparse(), lambda x: x.add_(torch.ones(3, 3).to_sparse())),
        (lambda: torch.eye(3).to_sparse_csr(), lambda x: x.mul_(2)),
        (lambda: torch.nested.nested_tensor([randn(2), randn(3)]), lambda x: x.mul_(2)),
        (lambda: TwoTensor(randn(3), randn(3)), lambda x: x.add_(1)),
        (lambda: randn(3).as_subclass(type("Mine", (torch.Tensor,), {})), lambda x: x.add_(1)),
        (lambda: torch.empty(0), lambda x: x.resize_(3)),
        (lambda: numpy.zeros(3), lambda a: a.fill(1)),
        (lambda: numpy.ma.masked_array([1.0, 2], [0, 1]), lambda a: a.__setitem__(1, 5)),
        (lambda: bytearray(3), lambda a: a.append(1)),
        (lambda: array.array("f", [1]), lambda a: a.__setitem__(0, 2)),
    ],
)
def test_every_kind_of_memory_is_restored(make, change):
    def described():
        return repr(held), getattr(held, "grad", None)

    def fn(x):
        change(held)
        return x * 2

    held = make()
    before = described()
    check(fn, (randn(4, 8),))
    assert described() == before


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: FakeTensorMode().from_tensor(randn(3)),
        lambda: torch._to_functional_tensor(randn(3)),
        lambda: torch._efficientzerotensor(3),
        lambda: torch.masked.masked_tensor(randn(3), randn(3) > 0),
        lambda: torch.empty(3, dtype=torch.bits8),
    ],
)
def test_a_tensor_that_cannot_be_read_may_be_held(make):
    box = SimpleNamespace(held=make())
    assert check(lambda x, box: x * 2, (randn(4, 8), box)).compared


def test_a_generator_of_numpys_is_restored():
    old, new = numpy.random.RandomState(0), numpy.random.default_rng(0)
    twins = copy.deepcopy((old, new))
    check(lambda x: x + old.random() + new.random(), (randn(4, 8),))
    assert [old.random(), new.random()] == [each.random() for each in twins]


@pytest.mark.parametrize("given", [False, True], ids=["held", "given"])
def test_a_mapped_file_is_as_it_was(tmp_path, given):
    def log(x, table):
        table[1:] += x.sum().item()
        table.flush()
        return x + float(table[1])

    table = numpy.memmap(file := tmp_path / "table", "float64", "w+", shape=4)
    written = file.stat().st_mtime_ns
    check(*((log, (randn(4, 8), table)) if given else (lambda x: log(x, table), (randn(4, 8),))))
    assert file.read_bytes() == bytes(32)
    assert not given or file.stat().st_mtime_ns == written


def test_a_huge_mapped_file_is_not_copied_and_cannot_be_written(tmp_path):
    table = numpy.memmap(tmp_path / "table", "uint8", "w+", shape=2**36)
    assert check(lambda x, table: x + int(table[5]), (randn(4, 8), table)).compared
    with pytest.raises(ValueError, match="read-only"):
        check(lambda x, table: table.__setitem__(0, 1), (randn(4, 8), table))
    assert (table[0], table.flags.writeable) == (0, True)


def test_a_crash_leaves_a_mapped_argument_alone(command, calls_file, run_script):
    numpy.zeros(4).tofile("table")
    source = """
        import numpy
        def log(x, table):
            table += 1
            if x.storage_offset(): os.abort()
            return x * 2
        def calls(): yield log, (randn(4, 8), numpy.memmap("table", "float64"))
        """
    ran = command("check", calls_file(source), "--examples", 0)
    assert (ran.findings[0]["kind"], run_script(ran.findings[0]).returncode) == ("crash", -6)
    assert not numpy.fromfile("table").any()


def test_a_graph_that_saved_the_tensor_still_runs():
    w = learnt(4, 8)
    loss = w.square().sum()
    check(torch.no_grad()(lambda x: w.add_(x) * 2), (randn(4, 8),))
    loss.backward()
    assert_same(w.grad, 2 * w.detach())


def test_a_tensor_that_was_replaced_is_put_back():
    first = total = torch.zeros(4, 8)
    cache, kept = SimpleNamespace(keys=None, length=0), OrderedDict(mean=first, count=0)

    def fn(x, cache):
        nonlocal total
        total, kept["mean"], kept["count"] = total + x, x, kept["count"] + 1
        cache.keys, cache.length = x, cache.length + 1
        return x * 2

    check(fn, (randn(4, 8), cache))
    assert (total is first, kept["mean"] is first, kept["count"]) == (True, True, 0)
    assert vars(cache) == {"keys": None, "length": 0}


@pytest.mark.parametrize("ending", [AssertionError, KeyboardInterrupt, ZeroDivisionError])
def test_all_is_restored_however_the_check_ends(ending):
    def fn(x, box):
        box.total.add_(1)
        box.calls += 1
        if ending is ZeroDivisionError or (ending is KeyboardInterrupt and next(runs) == 5):
            raise ending
        return as_packed(x) * 2

    box, runs = SimpleNamespace(total=torch.zeros(3), calls=0), count()
    with pytest.raises(ending):
        check(fn, (randn(4, 8), box))
    assert (box.total.any(), box.calls) == (False, 0)


class Planner:
    def __init__(self):
        self.strides, self.workspace = {}, torch.zeros(4, 8)

    def __call__(self, x):
        strides = self.strides.setdefault(x.shape, x.stride())
        return self.workspace.copy_(x.as_strided(x.shape, strides)) * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: (Planner(), (randn(4, 8),)),
        lambda: (partial(lambda plan, x: plan(x), Planner()), (randn(4, 8),)),
        lambda: (lambda x, plan: plan(x), (randn(4, 8), Planner())),
    ],
)
def test_a_stale_cache_is_still_found(call):
    with pytest.raises(AssertionError, match="wrong result, when x is transposed"):
        check(*call())


def test_a_functions_own_list_is_not_emptied():
    seen, total = [], torch.zeros(4, 8)
    check(lambda x: (seen.append(x.stride()), total.add_(x) * 2), (randn(4, 8),))
    assert ((1, 4) in seen, total.any()) == (True, False)


def test_no_lazy_object_is_woken(monkeypatch):
    class Lazy:
        def __getattribute__(self, name):
            raise AssertionError(name)

    lazy = Lazy()
    monkeypatch.setitem(sys.modules, "sin", lazy)
    fn = in_globals("def fn(x): return x.sin() if id(total) else None", lazy)
    assert check(fn, (randn(4, 8),)).compared


def test_a_module_whose_backward_pass_always_raises_does_not_pass():
    class Broken(nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            y.register_hook(lambda _: 1 / 0)
            return y

    with pytest.raises(ZeroDivisionError):
        check(Broken(8, 2), (randn(4, 8),))
    assert check(Broken(8, 2), (randn(4, 8),), gradients=False).compared


@pytest.mark.parametrize("is_a_view", [False, True])
def test_a_tensor_that_is_written_under_autograd_gets_no_history(is_a_view):
    whole = torch.zeros(2, 4, 8)
    box = SimpleNamespace(cache=whole[0] if is_a_view else torch.zeros(4, 8))
    check(lambda x, box: box.cache.add_(x) * 2, (learnt(4, 8), box))
    assert [x.requires_grad or x.any() for x in (whole, box.cache)] == [False, False]
    box.cache.add_(1)
    assert whole.any() == is_a_view


def test_a_modules_tensors_keep_their_own_memory():
    module = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4))
    held = [*module.parameters(), *module.buffers()]
    before = [(x.data_ptr(), x.stride(), x._version, x.tolist()) for x in held]
    assert "self.1.running_mean" in check(module, (randn(4, 8),)).varied
    assert [(x.data_ptr(), x.stride(), x._version, x.tolist()) for x in held] == before
