"""A browser in the sandbox."""

from hostler.runtime.kits.base import Kit


class Browser(Kit):
    pass
