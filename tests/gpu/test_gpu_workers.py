from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

NOTING = """
    def noted(x):
        with open("seen", "a") as seen:
            print(os.getpid(), *map(os.environ.get, VARIABLES), file=seen)
        time.sleep(0.01)
        return x + 1

    import time
    VARIABLES = "CUDA_VISIBLE_DEVICES", "MALLOC_PERTURB_", "TRITON_CACHE_DIR"
"""


def seen():
    return {tuple(line.split()[1:]) for line in Path("seen").read_text().splitlines()}


def processes():
    return {line.split()[0] for line in Path("seen").read_text().splitlines()}


@pytest.mark.stand_in
@pytest.mark.parametrize("args", ["(R(4, n),)", "lambda m=(4,), n=n: (R(m, n),)"])
@pytest.mark.parametrize("orders", [["5"], ["1,3,5", "3,5,1", "5,1,3"]])
def test_there_is_one_worker_for_each_gpu(gpu, monkeypatch, orders, args):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", orders[0])
    monkeypatch.setenv("TRITON_CACHE_DIR", "mine")
    calls = f"""
    def calls():
        for n in range(2, 12):
            yield noted, {args}
    """
    assert gpu.command("check", gpu.file(NOTING + calls)).status == 0
    assert seen() == {(order, "None", "mine") for order in orders}
    assert len(processes()) == len(orders)


@pytest.mark.hardware
@pytest.mark.parametrize("target", ["aot_eager", "inductor"])
def test_the_cpus_compilers_work_beside_a_gpu(gpu, target):
    done = gpu.command("run", f"--target={target}", "--ops=neg", "--examples=20", "--seed=0")
    assert done.run["ops"]["neg"]["compared"] >= 10, done.said
    assert "forked subprocess" not in done.said


def test_work_on_the_cpu_keeps_its_poisoned_memory_though_cuda_has_started(gpu, folder):
    text = """
    import gpu, os, torch
    torch.cuda.get_rng_state()  # as Dynamo does

    def calls():
        yield noted, (torch.randn(3, 4),)
    """
    assert gpu.command("check", folder("mine.py", NOTING + text)).status == 0
    assert {perturb for _, perturb, _ in seen()} == {"165"}


def test_a_worker_is_kept_though_it_loads_libraries(gpu):
    calls = """
    loaded = []

    def loading(x):
        if x.shape[1] == 5 and not loaded:
            loaded.append(os.urandom(2**20) * 600)
        return noted(x)

    def calls():
        for n in range(2, 9):
            yield loading, (R(4, n),)
    """
    assert gpu.command("check", gpu.file(NOTING + calls), "--jobs=1").status == 0
    assert len(processes()) == 1


def test_a_finding_is_confirmed_with_an_empty_triton_cache(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", mine := str(tmp_path / "mine"))
    calls = """
    def calls():
        yield lambda x: noted(x) + launch(x, s1=1), (R(4, 8),)
    """
    assert gpu.command("check", gpu.file(NOTING + calls)).status == 1
    caches = {cache for *_, cache in seen()}
    assert mine in caches
    assert len(caches) > 1
