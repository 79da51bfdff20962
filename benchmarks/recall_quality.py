"""How much of LoCoMo's evidence recall finds, by keywords and with all-MiniLM-L6-v2.

    python benchmarks/recall_quality.py PATH

PATH is locomo10.zip or locomo10.json from github.com/snap-research/locomo. The conversations and
their evidence labels are the work of Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (2024).
Each conversation is a store and each turn a memory. All questions that name evidence are asked.
The first three conversations are left out, since the default weights were chosen on them.
"""

import asyncio
import json
import re
import sys
import tempfile
import zipfile
from pathlib import Path
from statistics import mean
from typing import Any

from hostler.core.access import FIRST_TENANT
from hostler.core.memories import Actor
from hostler.core.recall import Ranking
from hostler.runtime import memories
from hostler.runtime.recall.search import Search
from hostler.server import open_engine
from hostler.settings import Settings
from hostler.store.sql import Tx

TUNED_ON = 3
WAYS = {
    "keywords": Ranking(top_k=10),
    "vectors": Ranking(top_k=10, embedding_model="local", keyword_weight=0),
    "hybrid": Ranking(top_k=10, embedding_model="local"),
}


def conversations(path: Path) -> list[dict[str, Any]]:
    if path.suffix == ".json":
        return [one["conversation"] | {"qa": one["qa"]} for one in json.loads(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if re.search(r"/\d+\.json$", name))
        return [json.loads(archive.read(name)) for name in names]


def fill(tx: Tx, conversation: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """The store, and the memory of each turn."""
    store, ids = memories.create_store(tx, "conversation").id, {}
    for name, turns in conversation.items():
        for turn in turns if re.fullmatch(r"session_\d+", name) else ():
            text = f"{turn['speaker']}: {turn['text']} {turn.get('blip_caption', '')}".strip()
            memory = memories.create(tx, store, f"/t{len(ids)}.md", text, Actor("key", "bench"))
            ids[turn["dia_id"]] = memory.id
    return store, ids


async def main(path: Path, folder: Path) -> None:
    scores: dict[str, list[tuple[float, float, float]]] = {way: [] for way in WAYS}
    settings = Settings(data_dir=folder, warm_sandboxes=0, embedding_wait_seconds=120)
    async with open_engine(settings) as runtime:
        search = runtime.lazy.get(Search)
        for talk in conversations(path)[TUNED_ON:]:
            store, ids = await runtime.database.write(FIRST_TENANT, lambda tx, t=talk: fill(tx, t))
            while (await search.find(FIRST_TENANT, [store], "ready?", WAYS["hybrid"])).unembedded:
                await asyncio.sleep(1)
            for asked in talk["qa"]:
                named = re.findall(r"D\d+:\d+", " ".join(asked.get("evidence", [])))
                wanted = {ids[one] for one in named if one in ids}
                for way, how in WAYS.items() if wanted else ():
                    found = await search.find(FIRST_TENANT, [store], asked["question"], how)
                    assert not found.warnings, found.warnings
                    right = [hit.memory_id in wanted for hit in found.data]
                    first = 1 / (right.index(True) + 1) if any(right) else 0
                    scores[way].append(
                        (sum(right[:5]) / len(wanted), sum(right) / len(wanted), first)
                    )
    for way, rows in scores.items():
        five, ten, rank = map(mean, zip(*rows, strict=True))
        print(f"{way:9} recall@5 {five:.3f}  recall@10 {ten:.3f}  MRR@10 {rank:.3f}  n={len(rows)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1]), Path(scratch)))
