"""The store's side of a sync, in batches."""

from collections.abc import Iterable, Iterator

from hostler.cli.client import Client
from hostler.cli.lookup import pick
from hostler.cli.notes.state import State, Stored
from hostler.cli.text import Json
from hostler.core.errors import NotFound

STORES = "/v1/memory_stores"
_MOST_WRITES = 200
_MOST_CHARACTERS = 2 * 2**20


def choose_store(client: Client, wanted: str, *, exact: bool, create: bool) -> tuple[str, bool]:
    """Its id, and whether it is new. The id is empty if it was not to be created."""
    rows = list(client.each(STORES, include_archived=True))
    try:
        named = [row for row in rows if not exact or row["name"] == wanted]
        return pick(named, wanted, "memory store")["id"], False
    except NotFound:
        if wanted.startswith("memstore_"):
            raise
    return client.post(STORES, {"name": wanted})["id"] if create else "", True


class Remote:
    def __init__(self, client: Client, state: State) -> None:
        self._client = client
        self._state = state
        self._path = f"/v1/oma/memory_stores/{state.store_id}"

    def has_gone_back(self) -> bool:
        """Whether it lacks what an earlier sync saw. Raises NotFound if it is not there at all."""
        store = f"{STORES}/{self._state.store_id}"
        try:
            if self._state.witness:
                self._client.get(f"{store}/memory_versions/{self._state.witness}")
        except NotFound:
            self._client.get(store)
            return True
        return False

    def catch_up(self) -> None:
        state, more = self._state, bool(self._state.store_id)
        while more:
            page = self._client.get(f"{self._path}/changes", after=state.cursor, limit=1000)
            for row in page["data"]:
                self._learn(row)
            state.cursor, more = page["cursor"], page["has_more"]

    def read(self, ids: list[str]) -> Iterator[Json]:
        for start in range(0, len(ids), 100):
            rows = self._client.get(f"{self._path}/contents", ids=ids[start : start + 100])["data"]
            yield from rows

    def write(self, writes: Iterable[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
        """Each write comes with a label, and its result with the same."""
        for batch in _batches(writes):
            answer = self._client.post(f"{self._path}/batch", {"writes": [w for _, w in batch]})
            for (label, _), row in zip(batch, answer["data"], strict=True):
                if "error" not in row:
                    self._learn(row)
                yield label, row

    def _learn(self, row: Json) -> None:
        if row["path"] is None:
            self._state.memories.pop(row["id"], None)
        else:
            self._state.witness = row["version_id"]
            stored = Stored(row["path"], row["content_sha256"], row["version_id"])
            self._state.memories[row["id"]] = stored


def _batches(writes: Iterable[tuple[str, Json]]) -> Iterator[list[tuple[str, Json]]]:
    batch, size = [], 0
    for label, write in writes:
        batch.append((label, write))
        size += len(write.get("content", ""))
        if len(batch) == _MOST_WRITES or size > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
