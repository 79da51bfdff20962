"""One run of a deployment: it starts a session as any caller would, and records how that went."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from hostler.core.deployments import Cause, Deployment, Run, RunError, from_template
from hostler.core.errors import HostlerError, Invalid, NotFound, Overloaded
from hostler.core.ids import new_id
from hostler.core.mounts import WantedFile, WantedMemory, WantedRepository
from hostler.runtime import agents, files, skills
from hostler.store import collections, outbox
from hostler.store import deployments as stored
from hostler.store.collections import Collection
from hostler.store.memories import stores
from hostler.store.sql import Tx
from hostler.store.vaults import vaults

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime


def run(
    runtime: "Runtime",
    tx: Tx,
    deployment: Deployment,
    scheduled_at: datetime | None,
    error: RunError | None = None,
) -> Run:
    """With an `error` it only records that. Runs by hand are not announced."""
    session_id = None
    if error is None:
        try:
            with tx.attempt():
                session_id = _start(runtime, tx, deployment)
        except HostlerError as refusal:
            error = RunError(_cause(tx, deployment, refusal), refusal.message)
    made = Run(
        id=new_id("drun_"),
        deployment_id=deployment.id,
        agent_id=deployment.agent_id,
        agent_version=deployment.agent_version,
        scheduled_at=scheduled_at,
        session_id=session_id,
        error=error,
    )
    if scheduled_at:
        outbox.announce(tx, "run.started", made.id)
        outbox.announce(tx, "run.failed" if error else "run.succeeded", made.id)
    return stored.runs.add(tx, made)


def rehearse(runtime: "Runtime", tx: Tx, deployment: Deployment) -> None:
    """Raise what a run would fail with, so that no rule of sessions is written twice."""
    with tx.attempt(keep=False):
        _start(runtime, tx, deployment)


def tokens_of(runtime: "Runtime", tx: Tx, deployment_id: str) -> dict[int, str]:
    sealed = stored.tokens(tx, deployment_id)
    return {place: runtime.box.open(one, tx.tenant).decode() for place, one in sealed.items()}


def _start(runtime: "Runtime", tx: Tx, deployment: Deployment) -> str:
    agent = agents.for_session(tx, deployment.agent_id, deployment.agent_version)
    skills.check_new(tx, agent.spec.skills)
    environment = collections.environments.get(tx, deployment.environment_id)
    session_id, tokens = new_id("sesn_"), tokens_of(runtime, tx, deployment.id)
    wanted = [
        replace(one, token=tokens.get(place)) if isinstance(one, WantedRepository) else one
        for place, one in enumerate(deployment.resources)
    ]
    runtime.sessions.create(
        tx,
        agent,
        environment,
        session_id=session_id,
        title=deployment.name,
        first_inputs=[from_template(one) for one in deployment.inputs],
        vault_ids=deployment.vault_ids,
        resources=runtime.resources.attach(tx, session_id, environment, wanted),
        deployment_id=deployment.id,
        budget_usd=deployment.budget_usd,
    )
    return session_id


def _cause(tx: Tx, deployment: Deployment, error: HostlerError) -> Cause:
    """Looks for what the deployment names and has lost, in the order that a run needs it."""

    def lost(rows: Collection[Any], row_id: str, archived: Cause, missing: Cause) -> Cause | None:
        try:
            return archived if rows.get(tx, row_id).archived_at else None
        except NotFound:
            return missing

    if isinstance(error, Overloaded):
        return "session_rate_limited"
    if (error.param or "").startswith("skills["):
        return "skill_not_found"
    if (error.code, error.param) == ("self_hosted_unsupported", "resources"):
        return "self_hosted_resources_unsupported"
    environments, environment_id = collections.environments, deployment.environment_id
    causes = [
        lost(collections.agents, deployment.agent_id, "agent_archived", "agent_archived"),
        lost(environments, environment_id, "environment_archived", "environment_not_found"),
    ]
    for one in deployment.resources:
        if isinstance(one, WantedMemory):
            gone: Cause = "session_resource_not_found"
            causes.append(lost(stores, one.store_id, "memory_store_archived", gone))
        elif isinstance(one, WantedFile):
            try:
                files.readable(tx, one.file_id)
            except NotFound:
                causes.append("file_not_found")
    causes += [
        lost(vaults, one, "vault_archived", "vault_not_found") for one in deployment.vault_ids
    ]
    if cause := next(filter(None, causes), None):
        return cause
    if isinstance(error, NotFound):
        return "session_resource_not_found"
    return "session_creation_rejected" if isinstance(error, Invalid) else "unknown"
