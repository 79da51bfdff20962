"""Builds each environment's layer once, for all of a tenant's environments with that recipe."""

import asyncio
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import msgspec
from msgspec.structs import replace

from hostler.core.background import Tasks, stop
from hostler.core.errors import HostlerError, Unavailable
from hostler.core.ids import new_id, now
from hostler.core.specs import Environment
from hostler.runtime.images import Images
from hostler.runtime.network import Networks
from hostler.sandbox.backends import LOCAL, Backends
from hostler.sandbox.base import (
    Blueprint,
    BuildFailed,
    BuildJob,
    Recipe,
    Sandboxes,
    SandboxUnavailable,
)
from hostler.sandbox.output import Capture
from hostler.settings import Settings
from hostler.store import collections
from hostler.store.blobs import BlobStore
from hostler.store.builds import Build, BuildFiles
from hostler.store.database import Database

logger = logging.getLogger(__name__)

BUILD_SECONDS = 3600
MOST_AT_ONCE = 2
RETRY_AFTER = timedelta(minutes=10)
KEEP_UNUSED = timedelta(days=7)
LOG_BYTES, LOG_END_CHARACTERS = 256 * 1024, 3000
_USE_RECORDED_EVERY = timedelta(hours=1)
_PLAIN = Blueprint()
SAVED, STARTED = "environment.saved", "build.started"


@dataclass
class _Running:
    task: asyncio.Task[None]
    log: Capture
    waiters: int = 0


def recipe_of(environment: Environment) -> Recipe | None:
    """None if there is nothing to build."""
    image, packages, commands = environment.image, environment.packages, environment.setup_commands
    if not (packages or commands):
        return Recipe(image) if image or environment.workdir else None
    return Recipe(image, packages, commands, environment.variables)


class Builds:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        blobs: BlobStore,
        sandboxes: Backends,
        networks: Networks,
    ) -> None:
        self.images = Images(settings, database, blobs, networks)
        self._database, self.backends, self._networks = database, sandboxes, networks
        self._has_sandboxes = settings.role != "api"
        self._files = BuildFiles(settings.data_dir)
        self._builds: dict[str, Build] | None = None
        self._running: dict[str, _Running] = {}
        self._tasks = Tasks()
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)
        self._writing = asyncio.Lock()
        self._closed = False

    def saved(self, tenant: str, environment: Environment) -> None:
        """It is new or changed. Returns at once."""
        if self._running and not self._closed:
            self._tasks.start(self._stop_superseded(tenant))
        self.warm(tenant, environment, retry=True)

    def warm(self, tenant: str, environment: Environment, *, retry: bool = False) -> None:
        """Sessions of it will soon want sandboxes. Returns at once."""
        if environment.self_hosted or not self._has_sandboxes:
            return
        if recipe_of(environment) is None:
            with suppress(SandboxUnavailable):  # its first use tells
                self.backends.named(environment.sandbox).warm(_PLAIN)
        elif not self._closed:
            self._tasks.start(self._warm(tenant, environment, retry))

    async def layer(self, tenant: str, environment: Environment) -> str | None:
        """Waits for the build. Raises SandboxUnavailable with the end of a failed one's log."""
        if (recipe := recipe_of(environment)) is None:
            return None
        key = self._key(tenant, environment)
        while True:  # again if that one was being stopped
            build = await self._ensure(tenant, environment, recipe, _worth_retrying)
            if build.layer or (running := self._running.get(key)) is None or self._closed:
                break
            running.waiters += 1
            await asyncio.wait([running.task])
            if build.status != "building":
                break
        if build.layer is None:
            raise SandboxUnavailable(
                f"The environment could not be built. {build.error or 'The server is stopping.'}\n"
                f"{build.log[-LOG_END_CHARACTERS:].rstrip()}\n"
                f"A person can try again with `hostler environments build {environment.id}`."
            )
        if build.used_at is None or now() - build.used_at > _USE_RECORDED_EVERY:
            build.used_at = now()
            self._tasks.start(self._store(key))
        return build.layer

    async def status(self, tenant: str, environment: Environment) -> Build | None:
        """None if there is nothing to build."""
        return await self._report(tenant, environment, lambda _: False)

    async def start(self, tenant: str, environment: Environment, *, rebuild: bool) -> Build | None:
        """Try a failed build again, or with `rebuild` any that is not running."""
        self._database.listeners.topics.tell_others(STARTED, tenant, environment.id, rebuild)
        return await self._report(tenant, environment, partial(_is_asked_for, rebuild))

    async def follow(self, tenant: str, environment: Environment, *, rebuild: bool) -> None:
        """Do what another replica was asked to, if this one has such a build too."""
        if self._key(tenant, environment) in await self._all():
            await self._report(tenant, environment, partial(_is_asked_for, rebuild))

    async def tidy(self) -> None:
        """Forget what no environment describes and no session has used lately."""
        builds = await self._all()
        for tenant in {build.tenant for build in builds.values()}:
            await self._stop_superseded(tenant)
            current = await self._described(tenant)
            for key, build in list(builds.items()):
                if build.tenant != tenant or key in self._running:
                    continue
                if key in current:
                    if build.status == "building":  # a crash cut it short
                        await self.status(tenant, current[key])
                elif build.used_at is None or now() - build.used_at > KEEP_UNUSED:
                    del builds[key]
                    await self._store(key)
        await self.backends.remove_layers_but(self._is_wanted)

    async def close(self) -> None:
        self._closed = True
        await stop(self._tasks)

    async def _described(self, tenant: str) -> dict[str, Environment]:
        environments = await self._database.read(tenant, collections.environments.every)
        return {self._key(tenant, each): each for each in environments if recipe_of(each)}

    async def _stop_superseded(self, tenant: str) -> None:
        """Or a command that hangs would keep its place for an hour after it was mended."""
        builds = await self._all()
        if ours := {key: one for key, one in self._running.items() if builds[key].tenant == tenant}:
            with suppress(Unavailable):
                for key in ours.keys() - await self._described(tenant):
                    if not ours[key].waiters:
                        ours[key].task.cancel()

    def _is_wanted(self, layer: str) -> bool:
        key = layer.partition("-")[0]
        build = (self._builds or {}).get(key)
        return key in self._running or (build is not None and build.layer == layer)

    async def _warm(self, tenant: str, environment: Environment, retry: bool) -> None:
        build = await self._report(tenant, environment, lambda b: retry and b.status == "failed")
        if build and build.layer:
            self.backends.named(environment.sandbox).warm(Blueprint(build.layer))

    async def _report(
        self, tenant: str, environment: Environment, again: Callable[[Build], bool]
    ) -> Build | None:
        if (recipe := recipe_of(environment)) is None:
            return None
        try:
            build = await self._ensure(tenant, environment, recipe, again)
        except SandboxUnavailable as error:
            return Build(tenant=tenant, status="failed", error=str(error))
        running = self._running.get(self._key(tenant, environment))
        return replace(build, log=running.log.text()) if running else build

    async def _ensure(
        self, tenant: str, environment: Environment, recipe: Recipe, again: Callable[[Build], bool]
    ) -> Build:
        """Start it if it never ran to its end, if its layer is lost, or if `again` says so."""
        builds, key = await self._all(), self._key(tenant, environment)
        backend = self.backends.named(environment.sandbox)
        build = builds.get(key) or builds.setdefault(key, Build(tenant=tenant))
        if build.layer and not backend.layers.exists(build.layer):
            build.layer, build.status = None, "building"
        due = build.status == "building" or again(build)
        if due and key not in self._running and not self._closed:
            build.status, build.started_at, build.ended_at = "building", now(), None
            build.error, build.log = None, ""
            log, context = Capture(LOG_BYTES), environment.build_context
            job = BuildJob(
                f"{key}-{new_id()}",
                recipe,
                partial(self.images.fetch, tenant, environment, log.add) if recipe.image else None,
                lambda sandbox: self._networks.connect(
                    sandbox, tenant, None, environment.for_setup()
                ),
                log.add,
                environment.for_setup().network.is_limited,
                partial(self.images.read_file, tenant, context) if context else None,
                environment.as_root,
                environment.workdir,
            )
            task = self._tasks.start(self._build(key, build, job, backend))
            self._running[key] = _Running(task, log)
        return build

    async def _build(self, key: str, build: Build, job: BuildJob, backend: Sandboxes) -> None:
        try:
            await self._store(key)
            async with self._slots, asyncio.timeout(BUILD_SECONDS):
                await backend.layers.build(job)
            build.layer = job.name
        except (BuildFailed, SandboxUnavailable, HostlerError) as error:
            build.error = str(error)
        except TimeoutError:
            build.error = f"It took longer than {BUILD_SECONDS // 60} minutes."
        except Exception:
            logger.exception("A build failed")
            build.error = "The server met an error, which is in its log."
        finally:
            build.log = self._running.pop(key).log.text()
        build.status, build.ended_at = "failed" if build.error else "ready", now()
        if not build.error:
            backend.warm(Blueprint(build.layer))
        await self._store(key)

    async def _all(self) -> dict[str, Build]:
        if self._builds is None:
            async with self._writing:
                if self._builds is None:
                    self._builds = await asyncio.to_thread(self._files.load)
        return self._builds

    async def _store(self, key: str) -> None:
        """If this fails, the worst that follows is one more build."""
        builds = await self._all()
        async with self._writing:
            try:
                if build := builds.get(key):
                    await asyncio.to_thread(self._files.save, key, replace(build))
                else:
                    await asyncio.to_thread(self._files.delete, key)
            except OSError as error:
                logger.warning("Could not record a build: %s", error)

    def _key(self, tenant: str, environment: Environment) -> str:
        backend = environment.sandbox or self.backends.default
        parts = [tenant, recipe_of(environment), *([] if backend == LOCAL else [backend])]
        if any(more := [environment.as_root, environment.workdir, environment.build_context]):
            parts.append(repr(more))
        return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]


def _is_asked_for(rebuild: bool, build: Build) -> bool:
    return rebuild or build.status == "failed"


def _worth_retrying(build: Build) -> bool:
    """A registry may have been down, and nobody may be there to ask for another try."""
    return not build.layer and now() - (build.ended_at or now()) > RETRY_AFTER
