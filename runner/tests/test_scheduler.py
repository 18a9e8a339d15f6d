"""Sharing work between workers."""

import asyncio

import pytest
from bench import entry

from verbs_conform.execution.jobs import Job
from verbs_conform.execution.scheduler import WorkQueue


def filled(shared, *entries):
    return WorkQueue([Job(0, None, each) for each in entries], shares_a_kernel=shared)


def ids(batch):
    return [job.entry["id"] for job in batch]


async def blocked_take(work):
    taking = asyncio.ensure_future(work.take())
    await asyncio.sleep(0)
    assert not taking.done()
    return taking


@pytest.mark.parametrize("need", ["exclusive_device", "multicast", "scripted_peer"])
def test_an_exclusive_case_runs_alone_on_a_shared_host(need):
    async def steps():
        alone = {"needs": [need]}
        work = filled(
            True, entry("a/1", **alone), entry("a/2"), entry("b/1"), entry("c/1", **alone)
        )
        first, second = await work.take(), await work.take()
        assert (ids(first), ids(second)) == (["a/2"], ["b/1"])

        work.release(first, 1)
        waiting = await blocked_take(work)
        work.release(second, 1)
        exclusive = await waiting
        assert ids(exclusive) == ["a/1"]

        waiting = await blocked_take(work)
        work.release(exclusive, 1)
        assert ids(await waiting) == ["c/1"]

    asyncio.run(steps())


def test_guests_run_exclusive_cases_side_by_side():
    async def steps():
        work = filled(False, entry("a/1", needs=["exclusive_device"]), entry("a/2"), entry("b/1"))
        assert (ids(await work.take()), ids(await work.take())) == (["a/1", "a/2"], ["b/1"])

    asyncio.run(steps())


def test_an_idle_worker_waits_for_what_a_lost_one_gives_back():
    async def steps():
        work = filled(False, entry("a/1"), entry("a/2"))
        batch = await work.take()
        waiting = await blocked_take(work)
        work.release(batch, 1)
        assert ids(await waiting) == ["a/2"]

    asyncio.run(steps())


def test_several_workers_run_each_case_once_and_report_in_catalogue_order(bench):
    bench.catalogue = [entry(f"binary{n // 3}/case{n}") for n in range(30)]
    names = [each["id"] for each in bench.catalogue]
    assert bench.run("--jobs", "3").code == 0
    assert sorted(request["case"] for request in bench.requests()) == sorted(names)
    assert [case["id"] for case in bench.results()["runs"][0]["cases"]] == names
    assert len(list((bench.out / "logs").iterdir())) == 3
