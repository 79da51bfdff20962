"""The skills of an agent and of its workspace."""

from hostler.runtime.kits.base import Kit


class Skills(Kit):
    pass
