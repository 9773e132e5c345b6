"""Threads, processes and clusters give one table; progress and Ctrl-C behave."""

import io
import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor

import numpy as np
import pytest

from fastiter import studies
from fastiter.studies.blocks import MOST_IN_FLIGHT

DESIGNS = [studies.li_zou(35), studies.hansen()]
METHODS = ["guided", "mata", studies.interval("bootstrap", draws=50)]


def table(workers, rng=3, **options):
    options = {"replications": 400, "block_size": 20} | options
    study = studies.coverage(DESIGNS, METHODS, rng=rng, workers=workers, **options)
    return study.to_frame()


@pytest.fixture(scope="module")
def serial():
    return table(1)


def test_the_seed_alone_decides(serial):
    assert table(3).equals(serial)
    assert table(-1, np.random.default_rng(3)).equals(serial)
    assert not table(1, rng=4).equals(serial)


def test_a_process_pool(serial):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert table(pool).equals(serial)
        risks = [studies.risk(DESIGNS, "mma", rng=0, workers=w).to_frame() for w in (pool, 1)]
    assert risks[0].equals(risks[1])


def test_a_cluster_that_loses_a_worker_midway(serial):
    distributed = pytest.importorskip("distributed")

    class Sabotaged(Executor):
        """Stops a worker when the first block is done, 29 more are sent and 10 are to come."""

        def __init__(self, client):
            self.client, self.executor, self.futures = client, client.get_executor(), []

        def submit(self, *task):
            self.futures.append(self.executor.submit(*task))
            if len(self.futures) == 30:
                self.futures[0].result()
                nanny = next(iter(self.client.cluster.workers.values()))
                self.client.sync(nanny.close)
            return self.futures[-1]

    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert table(Sabotaged(client)).equals(serial)
        assert len(client.nthreads()) == 1


def test_a_result_that_dask_takes_for_an_error_is_computed_again(serial):
    class Racing(Executor):
        """Fails its third task as dask's executor does when it finds a gathered result lost."""

        count = 0

        def submit(self, function, *arguments):
            future, result = Future(), function(*arguments)
            self.count += 1
            lost = self.count == 3
            future.result = lambda: result[1].with_traceback if lost else result
            return future

    assert table(Racing()).equals(serial)
    with pytest.raises(AttributeError, match="absent"):
        studies.coverage(DESIGNS, lambda sample: sample.absent, workers=Lazy())


class Lazy(Executor):
    """Runs a task only when its result is asked for, and so sees how many are waiting."""

    def __init__(self):
        self.waiting, self.most = set(), 0

    def submit(self, function, *arguments):
        future = Future()
        future.result = lambda: self.waiting.remove(future) or function(*arguments)
        self.waiting.add(future)
        self.most = max(self.most, len(self.waiting))
        return future


def test_few_blocks_are_in_flight():
    executor = Lazy()
    studies.coverage(studies.neblik(), "full", replications=1200, block_size=2, workers=executor)
    assert executor.most == MOST_IN_FLIGHT < 600


def test_an_error_cancels_the_waiting_blocks():
    executor = Lazy()
    with pytest.raises(ZeroDivisionError):
        studies.coverage(DESIGNS, lambda sample: 1 / 0, workers=executor)
    assert [future.cancelled() for future in executor.waiting] == [True] * 3


def test_a_study_of_one_block_starts_no_thread(monkeypatch):
    monkeypatch.delattr(threading.Thread, "start")
    assert len(studies.coverage(studies.li_zou(), replications=100)) == 6


def slow(sample):
    time.sleep(0.3)
    return np.zeros((2, sample.count, 3)).tolist()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(monkeypatch, terminal):
    pytest.importorskip("tqdm")
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    studies.coverage(studies.neblik(), slow, replications=8, block_size=2, workers=1)
    assert "/8" in stream.getvalue() if terminal else not stream.getvalue()


def test_tqdm_is_optional(monkeypatch, serial):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    assert table(2).equals(serial)


ENDLESS = """
import os, signal, sys
from fastiter import studies

signal.signal(signal.SIGINT, signal.default_int_handler)

def design(rng, count):
    os.write(1, b".")
    return studies.li_zou()(rng, count)

studies.coverage(design, ["guided", "mata"], replications=10**10, workers=int(sys.argv[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
@pytest.mark.parametrize("workers", ["1", "2"])
def test_ctrl_c_ends_the_process(workers):
    command = [sys.executable, "-c", ENDLESS, workers]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(6) == b"......"
            process.send_signal(signal.SIGINT)
            # Blocks that began later are counted, as a clock would depend on the machine's load.
            later, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert b"KeyboardInterrupt" in errors
    assert len(later) < 20
