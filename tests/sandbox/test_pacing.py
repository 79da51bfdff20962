import asyncio

from hostler.sandbox.local.pacing import Pacing


async def test_slow_starts_overlap_up_to_a_limit_and_quick_ones_take_turns():
    pacing, inside, full, go = Pacing(cores=2), [], asyncio.Event(), asyncio.Event()

    async def start():
        async with pacing.start():
            inside.append(None)
            if len(inside) == 16:
                full.set()
            await go.wait()

    async with asyncio.timeout(60), asyncio.TaskGroup() as group:
        for _ in range(20):
            group.create_task(start())
        await full.wait()
        await asyncio.sleep(0.1)
        assert len(inside) == 16
        go.set()

    assert len(inside) == 20
    async with pacing.start():
        assert pacing._turns.locked()  # those that went without a turn gave none back


async def test_a_burst_does_not_queue_for_turns():
    pacing, events = Pacing(cores=2), []

    async def start():
        async with pacing.start():
            events.append("start")
            await asyncio.sleep(0.02)
            events.append("end")

    await asyncio.gather(*(start() for _ in range(16)))
    assert "start " * 4 in " ".join(events)
