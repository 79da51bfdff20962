import re

from tests.support.model import Reply, bash, results_in

HERE = "/mnt/memory/team-notes"


class Store:
    """A memory store, through the official SDK."""

    def __init__(self, client, made):
        self.id, self.made = made.id, made
        self.memories = client.beta.memory_stores.memories
        self.versions = client.beta.memory_stores.memory_versions
        self.resource = {"type": "memory_store", "memory_store_id": made.id}
        self.key = {"memory_store_id": made.id}

    @classmethod
    async def create(cls, client, name="Team  Notes", **fields):
        return cls(client, await client.beta.memory_stores.create(name=name, **fields))

    async def add(self, path, content=""):
        return await self.memories.create(self.id, path=path, content=content)

    async def update(self, memory, **fields):
        return await self.memories.update(memory.id, **self.key, **fields)

    async def texts(self):
        return {one.path: one.content async for one in self.memories.list(self.id, view="full")}

    async def paths(self, **query):
        return [one.path async for one in self.memories.list(self.id, **query)]

    async def history(self, **query):
        """Oldest first."""
        return [one async for one in self.versions.list(self.id, view="full", **query)][::-1]


def there(command, **fields):
    return bash(f"cd {HERE} && {{ {command}; }} 2>&1", **fields)


async def run(chat, command):
    """What a command in the store's folder printed, and all that the model was then sent."""
    script, _ = await chat.play(there(command), Reply("Done."))
    request = script.requests[-1]
    return re.sub(r"\[This is a new shell.*", "", results_in(request)[-1]).strip(), str(request)
