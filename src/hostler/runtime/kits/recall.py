"""Saving and recalling across sessions."""

from hostler.runtime.kits.base import Kit


class Recall(Kit):
    pass
