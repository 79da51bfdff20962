"""The tools for background jobs."""

import asyncio
import secrets
from contextlib import nullcontext
from typing import Annotated

from msgspec import Meta, Struct

from hostler.sandbox.shell import OUTPUT_BYTES
from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.define import system_string, tool
from hostler.tools.jobs import folder
from hostler.tools.jobs.job import Job, ended, jobs_in, one_line
from hostler.tools.shells import MAX_TIMEOUT_MS

MAX_RUNNING = 16
MAX_WAIT_SECONDS = MAX_TIMEOUT_MS // 1000


class StartArguments(Struct):
    command: str


class ListArguments(Struct):
    pass


class StopArguments(Struct):
    job_id: str


class ReadArguments(Struct):
    job_id: str
    offset: Annotated[
        int, Meta(description="The byte to start at, from 0. Default: the newest output.")
    ] = -OUTPUT_BYTES
    wait_seconds: Annotated[
        float, Meta(ge=0, description=f"First wait for the end, at most {MAX_WAIT_SECONDS}.")
    ] = 0


@tool(StartArguments)
async def start_job(context: ToolContext, arguments: StartArguments) -> str:
    """Run a slow command or a server in the background, in a new bash that starts in /workspace.
    You are told when it ends, even after your turn is over, so there is no need to poll.
    """
    if not (command := system_string("command", arguments.command)).strip():
        raise BadInput("`command` is empty. Give a command to run.")
    jobs = jobs_in(sandbox := await context.sandbox())
    running = [job.id for job in jobs.values() if job.running]
    if len(running) >= MAX_RUNNING:
        raise ToolError(f"{MAX_RUNNING} jobs are running already. Stop one, or wait for its end.")
    for old in [job.id for job in jobs.values() if not job.running][: -folder.KEPT_JOBS]:
        del jobs[old]
    job_id = f"job_{secrets.token_hex(5)}"
    process = await folder.start(sandbox, job_id, command, running)
    jobs[job_id] = job = Job(job_id, command, context.thread_id, process)
    context.watch_job(job_id, command, job.notice(sandbox))
    return f"Started {job_id}. You will be told when it ends."


@tool(ListArguments, read_only=True)
async def list_jobs(context: ToolContext, arguments: ListArguments) -> str:
    """List the background jobs, running and ended."""
    jobs = jobs_in(sandbox := await context.sandbox())
    rows = {each.id: (ended(each.status), each.command) for each in await folder.listing(sandbox)}
    rows |= {
        job.id: (job.state, job.command) for job in jobs.values() if job.running or job.id in rows
    }
    lines = [f"{job_id} {state}: {one_line(command)}" for job_id, (state, command) in rows.items()]
    return "\n".join(lines) or "There are no jobs."


@tool(ReadArguments, read_only=True)
async def read_job(context: ToolContext, arguments: ReadArguments) -> str:
    """Read a page of a background job's output, and see whether it has ended."""
    job_id, sandbox = _checked(arguments.job_id), await context.sandbox()
    job = jobs_in(sandbox).get(job_id)
    with job.attended() if job else nullcontext():
        if job and arguments.wait_seconds:
            timeout = min(arguments.wait_seconds, MAX_WAIT_SECONDS)
            await asyncio.wait([job.process.exited], timeout=timeout)
        # Taken first: a job that is said to have ended must have all its output shown.
        state, over = (job.state, not job.running) if job else (None, True)
        offset = max(-(2**60), min(arguments.offset, 2**60))
        if (page := await folder.read(sandbox, job_id, offset, OUTPUT_BYTES)) is None:
            raise ToolError(f"{job_id} {state}. Its output was deleted.") if job else _unknown()
        if job and over:
            job.end_seen_by(context.thread_id)
    lines = [f"[{job_id} {state or ended(page.status)}.]", page.text.rstrip("\n"), _where(page)]
    return "\n".join(filter(None, lines))


@tool(StopArguments)
async def stop_job(context: ToolContext, arguments: StopArguments) -> str:
    """Stop a background job and every process that it started."""
    job_id, sandbox = _checked(arguments.job_id), await context.sandbox()
    if (job := jobs_in(sandbox).get(job_id)) is None:
        if (page := await folder.read(sandbox, job_id, 0, 0)) is None:
            raise _unknown()
        return f"{job_id} {ended(page.status)}."
    job.end_seen_by(context.thread_id)
    await job.stop()
    return f"{job_id} {job.state}."


def _where(page: folder.Page) -> str:
    if not page.total:
        return "[No output.]"
    if page.start == 0 and page.end == page.total:
        return ""
    notes = [f"Bytes {page.start} to {page.end} of {page.total} are shown."]
    if page.oldest:
        notes.append(f"Those before {page.oldest} are no longer kept.")
    if page.end < page.total:
        notes.append(f"To read on, use offset {page.end}.")
    return f"[{' '.join(notes)}]"


def _checked(job_id: str) -> str:
    if not folder.JOB_ID.fullmatch(job_id):
        raise _unknown()
    return job_id


def _unknown() -> ToolError:
    return BadInput("There is no job with that `job_id`. Use list_jobs to see them.")
