"""Large and long calls are checked, and what is past a limit is named."""

import pytest

FLAG = ("--check-layouts", "pkg")
WITH_A_CACHE = """
import torch, pkg
def test_it(): pkg.double(torch.randn(4096, 1024))
"""


def reasons(ran):
    return {gap["reason"] for gap in ran.targets[0]["gaps"]}


def test_a_call_of_16_mib_is_checked_unless_the_limit_is_lowered(run, small):
    small("test_pkg.py", WITH_A_CACHE)
    small("pkg.py", "def double(x): return x.view(-1)[:8] * 2")
    assert [finding["op"] for finding in run(*FLAG).findings] == ["double"]
    ran = run(*FLAG, "--call-size", 15)
    assert (ran.status, "it holds over 15 MiB (--call-size)" in ran.out) == (2, True), ran.out


def test_a_slow_call_is_cut_off_and_says_which_option_to_raise(run, small):
    small("pkg.py", "import time\ndef double(x):\n    time.sleep(0.3)\n    return x * 2")
    ran = run(*FLAG, "--call-time", 2)
    assert "only some of its layouts were tried, in 2 s (--call-time)" in ran.out


@pytest.mark.parametrize(
    "words", ["--call-size=0", "--call-size=1.5", "--call-time=-1", "--call-time=nan"]
)
def test_a_wrong_limit_is_refused_before_any_test(run, small, words):
    ran = run(*FLAG, words)
    assert (ran.status, words.partition("=")[0] in ran.out, "passed" in ran.out) == (2, True, False)


def test_a_call_of_many_ops_is_checked_without_a_mode(run, small):
    small(
        "pkg.py",
        """
        import torch
        def double(x):
            y = x.as_strided(x.shape, torch.empty(x.shape).stride())
            for _ in range(1100):
                y = y + 1
            return y
        def drops(x):
            for _ in range(1100):
                x = x + 1
            return torch.nn.functional.dropout(x)
        def narrows(x):
            y = x.float().sum(0)
            for _ in range(1100):
                y = y * 1
            return y.double()
        """,
    )
    small(
        "test_pkg.py",
        """
        import torch, pkg
        def test_it():
            x = torch.randn(40, 7, dtype=torch.float64)
            pkg.double(x), pkg.drops(x), pkg.narrows(x)
        """,
    )
    ran = run(*FLAG, "--skip-layouts", "expanded,offset,far")
    assert [finding["op"] for finding in ran.findings] == ["double"], ran.out
    assert {gap["op"] for gap in ran.targets[0]["gaps"] if gap["reason"] == "LONG"} == {
        *("double", "drops", "narrows")
    }


def test_values_on_which_a_call_runs_away_are_not_tried(run, small):
    small(
        "pkg.py",
        """
        def double(x):
            for _ in range(1 if (x == x.t()).all() else 1100):
                x = x * 1
            return x
        """,
    )
    small("test_pkg.py", "import torch, pkg\ndef test_it(): pkg.double(torch.eye(4))")
    assert "RUNS_AWAY" in reasons(run(*FLAG, "--skip-layouts", "expanded"))


@pytest.mark.slow
def test_a_compile_is_not_watched_and_the_calls_after_it_are(run, small):
    small(
        "test_pkg.py",
        """
        import sys, pytest, torch, pkg
        def test_it():
            profiles = []
            def backend(graph, _):
                profiles.append(sys.getprofile())
                return graph if len(profiles) < 3 else 1 / 0
            for _ in range(2):
                torch.compiler.reset()
                torch.compile(lambda x: x + 1, backend=backend)(torch.ones(2))
            with pytest.raises(Exception, match="ZeroDivisionError"):
                torch.compile(lambda x: x + 2, backend=backend)(torch.ones(2))
            assert profiles == [None] * 3
            pkg.double(torch.randn(3, 7))
        """,
    )
    ran = run(*FLAG)
    assert "1 passed" in ran.out, ran.out
    assert ([f["op"] for f in ran.findings], "OTHER_PROFILER" in reasons(ran)) == (
        ["double"],
        False,
    )
