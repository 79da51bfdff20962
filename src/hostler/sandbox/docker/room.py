"""Keeps a box's services to `sandbox_disk_mb`. Few of Docker's storage drivers have quotas."""

import asyncio
from contextlib import suppress

from hostler.core.background import NamedTasks
from hostler.sandbox.base import SandboxUnavailable
from hostler.sandbox.boxes.sandbox import BoxSandbox
from hostler.sandbox.docker.boxes import BOX, NAME, DockerBoxes

_LOOK_SECONDS = 1
_watches = NamedTasks()


def watch(boxes: DockerBoxes, sandbox: BoxSandbox) -> None:
    """Until the box ends. Call it before a service starts."""
    if sandbox.box not in _watches:
        sandbox.on_stop(_watches.start(sandbox.box, _watch(boxes, sandbox)).cancel)


async def _watch(boxes: DockerBoxes, sandbox: BoxSandbox) -> None:
    """Counting is dear, so it waits until the engine's disk has lost a sixteenth of the limit."""
    most, highest = boxes.settings.sandbox_disk_mb << 20, 0
    while True:
        with suppress(SandboxUnavailable, OSError):
            free = await sandbox.link.ask(int, "free_bytes", "/")
            if highest - free > most // 16:
                await _trim(boxes, sandbox, most)
                highest = free
            highest = max(highest, free)
        await asyncio.sleep(_LOOK_SECONDS)


async def _trim(boxes: DockerBoxes, sandbox: BoxSandbox, most: int) -> None:
    services = await boxes.labelled(BOX, sandbox.box, size="1")
    volumes: dict[str, int] = {}
    if any(each.get("Mounts") for each in services):  # as an image's VOLUME makes
        usage = await boxes.engine.call("GET", "/system/df", type="volume")
        volumes = {one["Name"]: one["UsageData"]["Size"] for one in usage.get("Volumes") or ()}
    sizes = {
        each["Id"]: (each.get("SizeRw") or 0)
        + sum(max(0, volumes.get(one.get("Name"), 0)) for one in each.get("Mounts") or ())
        for each in services
    }
    for service in sorted(services, key=lambda each: -sizes[each["Id"]]):
        if sum(sizes.values()) > most:
            sandbox.warn(
                f"The services' files passed their limit of {most >> 20:,} MB, so the service "
                f"{service['Labels'][NAME]} was stopped and its data deleted."
            )
            await boxes.remove_service(service)
            del sizes[service["Id"]]
