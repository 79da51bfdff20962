"""Keeping what a set-up needs, so that no later change to its sources reaches a session."""

from typing import TypeVar

import msgspec
from msgspec.structs import replace

from hostler.core.ids import new_id
from hostler.core.setups import Setup, SetupSkill
from hostler.core.skills import SkillChoice
from hostler.core.specs import Environment, SessionAgent
from hostler.runtime import files, skills
from hostler.store import setup_secrets
from hostler.store.secrets import SecretBox
from hostler.store.sql import Tx

T = TypeVar("T")


def seal(tx: Tx, box: SecretBox, owner: str, value: object) -> str:
    """Returns its id, or "" for an empty value."""
    if not value:
        return ""
    sealed = box.seal(msgspec.msgpack.encode(value), tx.tenant)
    setup_secrets.add(tx, owner, value_id := new_id(), sealed)
    return value_id


def unseal(tx: Tx, box: SecretBox, owner: str, value_id: str, kind: type[T]) -> T:
    sealed = setup_secrets.get(tx, owner, value_id)
    return msgspec.msgpack.decode(box.open(sealed, tx.tenant), type=kind)


def keep(tx: Tx, owner: str, setup: Setup | None) -> None:
    """The sealed values of `setup`, and no others."""
    setup_secrets.keep_only(tx, owner, setup.sealed_ids if setup else set())


def adopt(tx: Tx, session_id: str, environment: Environment) -> Environment:
    """As the session has it, with its skills' versions fixed. Harmless to repeat."""
    setup = environment.setup or Setup()
    keep(tx, session_id, setup)
    held = {copy.source_id for copy in files.held_by(tx, session_id)}
    for file_id in {one.file_id for one in setup.files if one.file_id} - held:
        files.copy_for(tx, session_id, files.readable(tx, file_id), "mounted")
    fixed = tuple(_fixed(tx, one.choice) if one.choice else one for one in setup.skills)
    return replace(environment, setup=replace(setup, skills=fixed))


def with_skills(agent: SessionAgent, environment: Environment) -> SessionAgent:
    """One of the environment's takes the place of the agent's own choice of that skill."""
    wanted = environment.setup.skills if environment.setup else ()
    added = {one.choice.skill_id: one.choice for one in wanted if one.choice}
    own = [choice for choice in agent.spec.skills if choice.skill_id not in added]
    return replace(agent, spec=replace(agent.spec, skills=[*own, *added.values()]))


def _fixed(tx: Tx, choice: SkillChoice) -> SetupSkill:
    version = skills.resolve(tx, choice)
    header = version.header
    return SetupSkill(header.name, header.description, replace(choice, version=str(version.number)))
