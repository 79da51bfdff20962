"""Deployments: all that starting a session takes, kept to be run by hand or on a schedule."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from hostler.core.mounts import Wanted
from hostler.core.records import Input
from hostler.core.schedules import Schedule
from hostler.core.specs import Resource

Cause = Literal[
    "agent_archived",
    "environment_archived",
    "environment_not_found",
    "vault_archived",
    "vault_not_found",
    "file_not_found",
    "memory_store_archived",
    "skill_not_found",
    "session_resource_not_found",
    "self_hosted_resources_unsupported",
    "session_rate_limited",
    "session_creation_rejected",
    "unknown",
]


class RunError(Struct):
    cause: Cause
    message: str

    @property
    def lasts(self) -> bool:
        """Whether every later run would fail too, until the deployment is changed."""
        return self.cause not in ("session_rate_limited", "session_creation_rejected")


class Pause(Struct):
    error: RunError | None = None  # None if a person paused it


class Deployment(Resource):
    """Each run gets copies of `inputs`. The tokens of `resources` are kept apart, sealed."""

    name: str
    agent_id: str
    agent_version: int
    environment_id: str
    inputs: list[Input]
    description: str | None = None
    metadata: dict[str, str] = {}
    resources: list[Wanted] = []
    vault_ids: list[str] = []
    schedule: Schedule | None = None
    paused: Pause | None = None
    last_run_at: datetime | None = None  # of those on schedule
    budget_usd: float | None = None  # of each run's session


class Run(Resource):
    """It has a session or an error. One that was started by hand has no `scheduled_at`."""

    deployment_id: str
    agent_id: str
    agent_version: int
    scheduled_at: datetime | None
    session_id: str | None = None
    error: RunError | None = None
