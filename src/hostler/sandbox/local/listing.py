"""A sandbox's processes and their ports, for people. It blocks."""

from hostler.sandbox.base import ProcessInfo
from hostler.sandbox.local.procfs import Procfs


def list_processes(procfs: Procfs) -> list[ProcessInfo]:
    raise NotImplementedError
