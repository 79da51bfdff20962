"""A self-hosted environment, its sessions and its workers."""

import asyncio
import base64
import contextlib
import json
import signal
import sys

from tests.support.chat import TOOLSET, Chat, eventually
from tests.support.model import Reply, results_in
from tests.support.server import clean_environment

# Says that it has started, and ends when it is told to or after a minute.
SLOW = "echo once >>count; for n in $(seq 1200); do [ -e go ] && break; sleep .05; done; echo ended"


class Process:
    def __init__(self, process, log, folder):
        self.process, self._log, self.folder = process, log, folder

    @property
    def output(self):
        return self._log.read_text()

    async def says(self, text):
        async def said():
            assert text in self.output or self.process.returncode is None, self.output
            return text in self.output

        await eventually(said)

    async def stop(self, how=signal.SIGTERM):
        if how and self.process.returncode is None:
            self.process.send_signal(how)
        return await asyncio.wait_for(self.process.wait(), 60)

    async def started(self, chat):
        """The folder in which SLOW runs, once it does."""

        async def found():
            counts = self.folder.glob(f"workers/*/sandboxes/sessions/{chat.id}/*/count")
            return next((one.parent for one in counts), None)

        return await eventually(found)


class Site:
    def __init__(self, server, model, folder):
        self.server, self.model, self.folder = server, model, folder
        self._stack = contextlib.AsyncExitStack()
        self._started = 0

    async def __aenter__(self):
        enter = self._stack.enter_async_context
        self.client, self.http = (
            await enter(self.server.anthropic()),
            await enter(self.server.http()),
        )
        self.work = self.client.beta.environments.work
        made = await self.client.beta.environments.create(
            name="site", config={"type": "self_hosted"}
        )
        self.id, self.keys = made.id, f"/v1/oma/environments/{made.id}/keys"
        minted = (await self.http.post(self.keys, json={"name": "k"})).json()
        self.key, self.key_id = minted["key"], minted["id"]
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def as_(self, key):
        return await self._stack.enter_async_context(self.server.anthropic(key))

    async def chat(self, session=None, **agent):
        saved = await self.client.beta.agents.create(
            **{"name": "tester", "model": "mock", "tools": [TOOLSET]} | agent
        )
        made = await self.client.beta.sessions.create(
            agent=saved.id, environment_id=self.id, **session or {}
        )
        chat = Chat(self.client, self.model, made)
        self._stack.push_async_callback(chat.close)
        return chat

    async def offer(self, *, ack=False, **options):
        """Poll, and return the item's token."""
        work = (await self.as_(self.key)).beta.environments.work
        item = await eventually(lambda: work.poll(self.id, block_ms=999, **options))
        if ack:
            await work.ack(item.id, environment_id=self.id)
        return json.loads(base64.urlsafe_b64decode(item.secret))["sessions_token"]

    async def take(self):
        return await self.offer(ack=True)

    async def item(self, chat):
        return await self.work.retrieve(chat.id, environment_id=self.id)

    async def reaches(self, chat, state):
        async def there():
            return (await self.item(chat)).state == state

        await eventually(there)

    async def hasten(self, chat):
        """Have the lease of a dead worker end in a second."""
        await self.work.heartbeat(chat.id, environment_id=self.id, desired_ttl_seconds=1)

    async def spawn(self, *argv, folder, **variables):
        self._started += 1
        with (log := self.folder / f"worker-{self._started}.log").open("w") as out:
            process = await asyncio.create_subprocess_exec(
                *map(str, argv),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                cwd=self.folder,
                env=clean_environment(**variables),
            )
        worker = Process(process, log, folder)
        self._stack.push_async_callback(self._end, worker)
        return worker

    async def _end(self, worker):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(worker.stop(), 10)
        await worker.stop()  # after a failure, a call may still run
        assert "Traceback" not in worker.output, worker.output

    async def worker(self, *flags, name="machine", url=None, **variables):
        """`hostler worker`"""
        return await self.spawn(
            *(sys.executable, "-m", "hostler", "worker", "--server", url or self.server.url),
            *("--data-dir", self.folder / name, *flags),
            folder=self.folder / name,
            **{"HOSTLER_ENVIRONMENT_KEY": self.key, "HOSTLER_WARM_SANDBOXES": "0"} | variables,
        )


async def begin(chat, *answers):
    script = chat.mock.play(*answers, Reply("Done."))
    await chat.send(script.prompt)
    return script


async def finish(chat, script):
    """The results that the model saw, once the turn has ended."""
    await script.arrived(len(script.answers), timeout=60)
    await chat.settled()
    return results_in(script.requests[-1])


async def play(chat, *answers):
    return (await finish(chat, await begin(chat, *answers)))[-sum(len(a.calls) for a in answers) :]


async def open_calls(chat):
    async def waiting():
        session = await chat.oma()
        return session["status"] == "waiting" and session["waiting_on"]

    return [f"sevt_{call_id}" for call_id in await eventually(waiting)]


def result(call_id, text):
    content = [{"type": "text", "text": text}]
    return {"type": "user.tool_result", "tool_use_id": call_id, "content": content}


async def new_skill(client, name):
    text = f"---\nname: {name}\ndescription: Greets.\n---\nSay hello.\n".encode()
    files = [(f"{name}/SKILL.md", text), (f"{name}/word.txt", b"hello from a skill")]
    return {"type": "custom", "skill_id": (await client.beta.skills.create(files=files)).id}


async def new_store(client, name, **access):
    store = await client.beta.memory_stores.create(name=name)
    await client.beta.memory_stores.memories.create(store.id, path="/old.md", content="remembered")
    return {"type": "memory_store", "memory_store_id": store.id, **access}


async def memories_of(client, store):
    listed = client.beta.memory_stores.memories.list(store["memory_store_id"], view="full")
    return {memory.path: memory.content async for memory in listed}
