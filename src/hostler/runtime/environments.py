"""Environments. A session copies its own, so later changes here do not reach it."""

from collections.abc import Callable
from functools import partial

from hostler.core.errors import Invalid
from hostler.core.ids import now
from hostler.core.limits import check_metadata
from hostler.core.specs import Environment
from hostler.runtime.builds import Builds
from hostler.store.collections import environments
from hostler.store.sql import Tx


def create(tx: Tx, builds: Builds, environment: Environment) -> Environment:
    _check(environment)
    tx.after_commit(partial(builds.warm, tx.tenant, environment))
    return environments.add(tx, environment)


def update(
    tx: Tx, environment_id: str, change: Callable[[Environment], Environment]
) -> Environment:
    environment = environments.get(tx, environment_id, lock=True)
    if environment.archived_at:
        raise Invalid(
            f"The environment {environment_id} is archived, so it can only be read.",
            code="environment_archived",
        )
    if (changed := change(environment)) != environment:
        _check(changed)
        changed.updated_at = now()
        environments.save(tx, changed)
    return changed


def _check(environment: Environment) -> None:
    if not 0 < len(environment.name.strip()) <= 256:
        raise Invalid("An environment's name has 1 to 256 characters.", param="name")
    if len(environment.description or "") > 2048:
        raise Invalid("A description has at most 2,048 characters.", param="description")
    hosts = environment.network.allowed_hosts or []
    if len(hosts) > 1000 or any(not 0 < len(host) <= 260 for host in hosts):
        raise Invalid("Allow at most 1,000 hosts, of 1 to 260 characters.", param="allowed_hosts")
    check_metadata(environment.metadata)
