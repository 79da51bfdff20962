import secrets
import unicodedata

import pytest

from hostler.cli.client import RemoteClient
from hostler.cli.notes.syncing import sync
from tests.support.server import KEY


class Pair:
    """A folder and a store. The store is changed through the official API."""

    def __init__(self, server, folder):
        self.client, self.folder = RemoteClient(server.url, KEY), folder
        self.id = self.client.post("/v1/memory_stores", {"name": folder.name})["id"]
        self.memories = f"/v1/memory_stores/{self.id}/memories"
        folder.mkdir()

    def sync(self, store=None, **options):
        self.report = sync(self.client, self.folder, store, **options)
        return sorted((step.action, step.path) for step in self.report.steps)

    def write(self, **files):
        for name, text in files.items():
            (path := self.folder / f"{name}.md").parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_bytes(text.encode())

    def put(self, **files):
        for name, text in files.items():
            if (found := self.at(name)) is None:
                self.client.post(self.memories, {"path": f"/{name}.md", "content": text})
            elif text is None:
                self.client.delete(f"{self.memories}/{found}")
            else:
                self.client.post(f"{self.memories}/{found}", {"content": text})

    def rename(self, name, to):
        self.client.post(f"{self.memories}/{self.at(name)}", {"path": f"/{to}.md"})

    def at(self, name):
        rows = self.client.each(self.memories)
        return next((row["id"] for row in rows if row["path"] == f"/{name}.md"), None)

    @property
    def there(self):
        rows = self.client.each(self.memories, view="full")
        return {row["path"][1:-3]: row["content"] for row in rows}

    @property
    def here(self):
        names = {str(path.relative_to(self.folder)): path for path in self.folder.rglob("*.md")}
        return {
            unicodedata.normalize("NFC", name[:-3]): path.read_bytes().decode()
            for name, path in names.items()
            if name[0] != "."
        }


@pytest.fixture
def pair(server, tmp_path):
    return Pair(server, tmp_path / f"vault-{secrets.token_hex(4)}")
