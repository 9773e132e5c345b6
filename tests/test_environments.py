"""Threads, processes, processors, cold and unusable caches, and Ctrl-C."""

import multiprocessing
import os
import platform
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastiter as fi
from fastiter.kernels.jit.lanes import WIDTH

SIZES = Path(__file__).parent / "kernels/test_sizes.py"
# One of the quickest kernels to compile.
QUANTILE = """
    from fastiter.kernels.inference.student import normal_quantile as kernel
    print(kernel(0.025), sum(kernel.stats.cache_hits.values()))
"""


def start(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def finish(process):
    """Return the words that a process printed."""
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output.split()


@pytest.fixture
def cold(tmp_path):
    """Return the options that run Python on a copy of the package with nothing compiled."""
    package = Path(fi.__file__).parent
    shutil.copytree(package, tmp_path / "fastiter", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    return {"cwd": tmp_path, "env": environment | {"PYTHONPATH": str(tmp_path)}}


def test_eight_threads_get_the_serial_results():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(40, 5)), rng.normal(size=(40, 1000))
    shared = fi.average(X, Y[:, 0])

    def work(seed):
        fits = [method(X, Y[:, seed:]) for method in (fi.ols, fi.ridge, fi.iterate, fi.average)]
        limits = *shared.conf_int(), *shared.conf_int(method="bootstrap", rng=seed)
        return np.vstack([*(fit.params for fit in fits), *(fit.se for fit in fits), *limits])

    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(work, range(16)))
    for seed, result in enumerate(threaded):
        assert_array_equal(result, work(seed))


def test_blas_gets_its_threads_back_after_overlapping_jobs():
    # A new process, because threadpoolctl remembers which thread first set a limit.
    code = """
        import threading, threadpoolctl
        from concurrent.futures import ThreadPoolExecutor
        from fastiter.support.workers import run

        def job(begun, may_end):
            run(lambda _: (begun.set(), may_end.wait(60)), [0, 1], 1)

        before = threadpoolctl.threadpool_info()
        events = [(threading.Event(), threading.Event()) for _ in range(2)]
        with ThreadPoolExecutor(2) as pool:
            jobs = []
            for begun, may_end in events:
                jobs.append(pool.submit(job, begun, may_end))
                begun.wait(60)
            for started, (_, may_end) in zip(jobs, events):
                may_end.set()
                started.result()
        print(threadpoolctl.threadpool_info() == before)
    """
    assert finish(start(code)) == ["True"]


@pytest.mark.parametrize(
    "method", sorted({*multiprocessing.get_all_start_methods()} & {"fork", "spawn"})
)
def test_child_processes_fit_after_the_parent_has_used_threads(method):
    code = f"""
        import functools, multiprocessing, numpy as np, fastiter as fi
        rng = np.random.default_rng(0)
        X, Y = rng.normal(size=(40, 5)), rng.normal(size=(40, 5000))
        task = functools.partial(fi.average, X, workers=2)
        expected = task(Y).params
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            for fit in pool.map_async(task, [Y, Y]).get(300):
                print(np.array_equal(fit.params, expected))
    """
    assert finish(start(code)) == ["True", "True"]


def test_four_cold_processes_compile_at_once_and_leave_a_sound_cache(cold):
    together = [finish(process) for process in [start(QUANTILE, **cold) for _ in range(4)]]
    value, hits = finish(start(QUANTILE, **cold))
    assert_allclose(float(value), stats.norm.isf(0.025), rtol=1e-12)
    assert [words[0] for words in together] == [value] * 4
    assert hits == "1"


def test_it_runs_where_no_cache_folder_can_be_made(cold, tmp_path):
    # Files in the folders' places stop even the superuser.
    for folder in (tmp_path / "fastiter").glob("**/__init__.py"):
        (folder.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    cold["env"] |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    value, _ = finish(start(QUANTILE, **cold))
    assert_allclose(float(value), stats.norm.isf(0.025), rtol=1e-12)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_caller_is_recompiled_when_its_callee_is_edited(cold, tmp_path):
    folder = tmp_path / "fastiter/kernels"
    header = "from .jit.compiler import kernel\n{}\n@kernel\n"
    header += "def value(x: float) -> float:\n    return {}\n"
    (folder / "caller.py").write_text(header.format("from . import callee", "callee.value(x)"))
    code = "from fastiter.kernels import caller; print(caller.value(1.0))"
    for factor in "2.0", "30.0":
        (folder / "callee.py").write_text(header.format("", f"{factor} * x"))
        assert finish(start(code, **cold)) == [factor]
    assert list(folder.rglob("caller*.nbi"))


def test_a_kernel_first_compiled_for_a_fastmath_caller_keeps_its_nan_checks(cold, tmp_path):
    (tmp_path / "fastiter/kernels/probe.py").write_text(
        "from .jit.compiler import kernel\n"
        "@kernel\ndef is_nan(x: float) -> bool:\n    return x != x\n"
    )
    code = """
        import numba
        from fastiter.kernels.probe import is_nan
        numba.njit(fastmath=True)(lambda x: is_nan(x))(1.0)
        print(is_nan(float("nan")))
    """
    assert finish(start(code, **cold)) == ["True"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("responses", [1, 6])
def test_ctrl_c_stops_a_long_richardson_run(responses):
    code = f"""
        import signal, numpy as np, fastiter as fi
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(30, 5)), rng.normal(size=(30, {responses}))
        fi.iterate(X, y, n=10**5, solver="richardson")
        try:
            print("running", flush=True)
            fi.iterate(X, y, n=10**12, alpha=1e-14, solver="richardson")
        except KeyboardInterrupt:
            print("interrupted", flush=True)
    """
    with start(code) as process:
        try:
            assert process.stdout.readline() == "running\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=10)[0] == "interrupted\n"
        finally:
            process.kill()


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 features")
def test_the_number_of_lanes_that_this_processor_does_not_use_is_right_too(tmp_path):
    # Naming AVX-512 selects eight lanes; turning it off last keeps the code fit to run anywhere.
    features = get_host_cpu_features().replace("+avx512f", "-avx512f") + ",-avx512f"
    features = "+avx512f," + features if WIDTH == 4 else features
    code = f"""
        import sys, pytest
        from fastiter.kernels.jit.lanes import WIDTH
        print(WIDTH)
        sys.exit(pytest.main(["-q", "-x", {str(SIZES)!r}]))
    """
    environment = os.environ | {"NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert {int(finish(start(code, env=environment))[0]), WIDTH} == {4, 8}


def test_importing_and_fitting_load_no_heavy_or_optional_package():
    code = """
        import sys, fastiter as fi
        str(fi.average(*fi.datasets.longley()).summary())
        print(*sys.modules)
    """
    heavy = {"scipy.stats", "pandas", "polars", "formulaic", "sklearn", "matplotlib", "tqdm"}
    assert not heavy & set(finish(start(code)))


def test_numbas_switch_for_coverage_runs_leaves_fits_working(tmp_path):
    code = """
        import numba, fastiter as fi
        X, y = fi.datasets.longley()
        print(*fi.ols(X, y).params, hasattr(numba.njit(lambda: 0), "py_func"))
    """
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    *params, users_code_is_compiled = finish(start(code, env=environment))
    assert_allclose(np.array(params, float), fi.ols(*fi.datasets.longley()).params, rtol=1e-12)
    assert users_code_is_compiled == "False"


def test_a_scipy_with_64_bit_lapack_is_refused():
    code = """
        import scipy
        scipy.show_config("dicts")["Build Dependencies"]["blas"]["cython blas ilp64"] = True
        try:
            import fastiter
        except ImportError as error:
            print(error)
    """
    assert "(ILP64)," in finish(start(code))


@pytest.mark.parametrize(
    ("place", "seconds", "notices"),
    [
        ("sys.stderr.isatty = lambda: True", 0.4, 1),
        ("sys.stderr.isatty = lambda: True", 0.01, 0),
        ("sys.modules['ipykernel'] = sys", 0.4, 1),
        ("'a log file'", 0.4, 0),
    ],
)
def test_a_long_wait_is_explained_once_to_a_person(place, seconds, notices):
    code = f"""
        import io, sys, time
        from fastiter.kernels.jit.notice import compiling
        sys.stderr = io.StringIO()
        {place}
        for _ in range(7):
            with compiling(), compiling():
                time.sleep({seconds})
        print(sys.stderr.getvalue().count("fastiter is compiling"))
    """
    assert finish(start(code)) == [str(notices)]


def test_after_the_compile_command_no_fit_compiles():
    command = [sys.executable, "-m", "fastiter", "--compile"]
    subprocess.run(command, check=True, capture_output=True)
    code = """
        import fastiter as fi
        from fastiter.kernels.jit.compiler import ENTRY_POINTS
        X, y = fi.datasets.longley()
        fi.compare(X, y), fi.average(X, y).summary(), fi.iterate(X, y, n=9, solver="doubling")
        print(sum(len(each.stats.cache_misses) for each in ENTRY_POINTS))
    """
    assert finish(start(code)) == ["0"]
