"""An agent's own schedules, each of which sends its session a message."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.deployments import Deployment, ExistingSession
from hostler.core.errors import HostlerError, Invalid
from hostler.core.ids import new_id, now
from hostler.core.records import MAIN
from hostler.core.schedules import Once, Schedule
from hostler.runtime.deployments import definitions
from hostler.runtime.kits.base import Kit, Offer
from hostler.store import deployments as stored
from hostler.store.paging import Window, sift
from hostler.store.sql import Tx
from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import tool

MOST = 20  # that are still to fire, in one session
_TEN_YEARS = 10 * 366 * 86_400


class ScheduleArguments(Struct):
    name: str
    instructions: Annotated[str, Meta(max_length=10_000, description="What you are told then.")]
    in_seconds: Annotated[
        int, Meta(ge=0, le=_TEN_YEARS, description="Once, this long from now.")
    ] = 0
    at: Annotated[str, Meta(description="Once, at a time like 2030-01-31T09:00:00+01:00.")] = ""
    cron: Annotated[str, Meta(description="Repeatedly. Five fields, like '0 9 * * 1-5'.")] = ""
    timezone: Annotated[str, Meta(description="The IANA zone of `cron`. Default: UTC.")] = "UTC"


class NoArguments(Struct):
    pass


class CancelArguments(Struct):
    id: str


class Wakeups(Kit):
    async def start_turn(self) -> None:
        @tool(ScheduleArguments)
        async def schedule_wakeup(_: ToolContext, arguments: ScheduleArguments) -> str:
            """Have a message sent to you later in this session, so that you can end your turn
            and go on then. Give one of `in_seconds`, `at` and `cron`."""
            wanted = self._wanted(arguments)
            return await self._write(lambda tx: self._add(tx, wanted))

        @tool(NoArguments, read_only=True)
        async def list_wakeups(_: ToolContext, arguments: NoArguments) -> str:
            """Give the time now, and the wakeups of yours that are still to come."""
            own = await self.runtime.database.read(self.tenant, self._own)
            lines = [_line(one) for one in own] or ["No wakeup is scheduled."]
            return "\n".join([f"It is {now():%F %T} UTC.", *lines])

        @tool(CancelArguments)
        async def cancel_wakeup(_: ToolContext, arguments: CancelArguments) -> str:
            """Delete one of your wakeups. To change one, cancel it and schedule another."""
            return await self._write(lambda tx: self._cancel(tx, arguments.id))

        if self.thread.id == MAIN and not self.offers:
            self.offers = [Offer(one) for one in (schedule_wakeup, list_wakeups, cancel_wakeup)]

    def _wanted(self, asked: ScheduleArguments) -> Deployment:
        if sum(map(bool, (asked.in_seconds, asked.at, asked.cron))) != 1:
            raise BadInput("Give exactly one of `in_seconds`, `at` and `cron`.")
        masked = self.thread.mask.text if self.thread.mask else str
        calls = self.thread.state.calls  # one that writes runs alone
        return Deployment(
            id=new_id("auto_"),
            name=masked(asked.name),
            target=ExistingSession(self.thread.session.id, masked(asked.instructions)),
            schedule=Schedule(asked.cron, asked.timezone) if asked.cron else None,
            once=None if asked.cron else Once(_moment(asked)),
            made_by_call=next(name for name, call in calls.items() if call.started),
        )

    def _own(self, tx: Tx) -> list[Deployment]:
        def fetch(window: Window) -> tuple[list[Deployment], bool]:
            return stored.deployments.page(tx, window, target_session_id=self.thread.session.id)

        return sift(fetch, Window(limit=MOST), lambda d: bool(d.made_by_call) and not d.is_spent)[0]

    def _add(self, tx: Tx, wanted: Deployment) -> str:
        if len(self._own(tx)) >= MOST:
            raise Invalid(f"A session has at most {MOST} wakeups. Cancel one first.")
        return f"Scheduled {_line(definitions.create(self.runtime, tx, wanted))}"

    def _cancel(self, tx: Tx, wakeup_id: str) -> str:
        if all(one.id != wakeup_id for one in self._own(tx)):
            raise Invalid("You have no wakeup to come with that id. See list_wakeups.")
        stored.delete(tx, wakeup_id)
        return "Cancelled."

    async def _write(self, work: Callable[[Tx], str]) -> str:
        try:
            return await self.runtime.database.write(self.tenant, work)
        except HostlerError as error:
            raise ToolError(error.message) from None


def _moment(asked: ScheduleArguments) -> datetime:
    if asked.in_seconds:
        return now() + timedelta(seconds=asked.in_seconds)
    try:
        moment = datetime.fromisoformat(asked.at)
        if moment.tzinfo and now() < moment < now() + timedelta(seconds=_TEN_YEARS):
            return moment.astimezone(UTC)
    except ValueError:
        pass
    raise BadInput(f"`at` is a time of the next ten years, with its offset. It is {now():%FT%T}Z.")


def _line(one: Deployment) -> str:
    due = one.once.at if one.once else one.schedule and one.schedule.next_after(now())
    when = f"next at {due:%F %T} UTC" if due and not one.paused else "paused"
    cron = f" ({one.schedule.expression}, {one.schedule.timezone})" if one.schedule else ""
    return f"{one.id} {one.name!r}{cron}: {when}."
