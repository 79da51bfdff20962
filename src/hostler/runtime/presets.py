"""The environments that ready-made agents need."""

from hostler.core.ids import new_id
from hostler.core.presets import MADE_FROM, Preset
from hostler.core.specs import Environment
from hostler.runtime import environments
from hostler.runtime.builds import Builds
from hostler.store import collections
from hostler.store.sql import Tx


def environment_for(tx: Tx, builds: Builds, preset: Preset) -> Environment | None:
    """An ordinary one, made at first need. The user's changes to it last."""
    if not preset.pip:
        return None
    tx.lock(name := f"preset-{preset.name}")
    for saved in collections.environments.every(tx):
        if saved.name == name:
            return saved
    new = Environment(
        id=new_id("env_"),
        name=name,
        description=f"What the ready-made {preset.name} needs.",
        metadata={MADE_FROM: preset.name},
        packages={"pip": list(preset.pip)},
    )
    return environments.create(tx, builds, new)
