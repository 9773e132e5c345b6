"""Blocks run once each, and BLAS's limit is handed back."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from fastiter.support.workers import run, serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def elsewhere(task):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(task).result()


def under(limit):
    with limit:
        return blas_threads()


def test_other_threads_can_set_the_limit_after_a_job():
    run(abs, [1, 2], 2)
    assert elsewhere(lambda: under(threadpool_limits(1))) == {1}
    assert elsewhere(lambda: under(serial_blas)) == {1}


def test_a_job_leaves_the_users_own_block_in_control():
    with threadpool_limits(2):
        before = blas_threads()
        run(abs, [1, 2], 2)
        assert elsewhere(lambda: under(threadpool_limits(1))) == before == blas_threads()


def test_each_item_is_taken_once():
    taken = []
    run(taken.append, range(20_000), 4)
    assert sorted(taken) == list(range(20_000))
