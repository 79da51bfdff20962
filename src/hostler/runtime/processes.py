"""What runs in a session's sandbox, and stopping it. None of this starts a sandbox."""

from functools import partial

from msgspec import Struct

from hostler.core.errors import Forbidden, NotFound
from hostler.runtime.services import Runtime
from hostler.sandbox import kill
from hostler.sandbox.base import ProcessInfo, Sandbox
from hostler.tools.jobs.job import Job, jobs_in


class Activity(Struct):
    """`jobs` are those that run, by the label of their processes."""

    processes: list[ProcessInfo]
    jobs: dict[int, Job]


async def activity(runtime: Runtime, tenant: str, session_id: str) -> Activity | None:
    """None if its sandbox does not run."""
    if (sandbox := await _live(runtime, tenant, session_id)) is None:
        return None
    jobs = {job.process.label: job for job in jobs_in(sandbox).values() if job.running}
    processes = await sandbox.processes()
    for process in processes:
        if (job := jobs.get(process.label)) and job.id in process.command:
            process.command = f"[runs {job.id}]"  # in place of the script that keeps its output
    return Activity(processes, jobs)


async def signal(
    runtime: Runtime, tenant: str, session_id: str, pid: int, number: int | None, *, tree: bool
) -> list[int]:
    """With no `number`, it asks and then insists. Returns the pids that were signalled."""
    sandbox = await _live(runtime, tenant, session_id)
    found = [each for each in await sandbox.processes() if each.pid == pid] if sandbox else []
    if not (sandbox and found):
        raise NotFound(f"There is no process {pid} in the session's sandbox.")
    if found[0].protected:
        raise Forbidden(
            f"Process {pid} is part of the sandbox. Kill one that it started, or interrupt the "
            "session.",
            code="protected_process",
        )
    if number is None:
        return sorted(await kill.end(sandbox, {pid}, tree=tree))
    return sorted(await kill.send(sandbox, {pid}, number, tree=tree))


async def stop_job(runtime: Runtime, tenant: str, session_id: str, job_id: str) -> Job:
    """Its watcher tells the agent, as it does of any job's end."""
    sandbox = await _live(runtime, tenant, session_id)
    if (job := jobs_in(sandbox).get(job_id) if sandbox else None) is None:
        raise NotFound(f"There is no job {job_id[:100]} in the session's sandbox.")
    await job.stop()
    return job


async def _live(runtime: Runtime, tenant: str, session_id: str) -> Sandbox | None:
    await runtime.database.read(tenant, partial(runtime.sessions.get, session_id=session_id))
    return runtime.computers.live(session_id)
