"""hostler memory search, and hostler memory reindex"""

from typing import Annotated

import typer

from hostler.cli import show
from hostler.cli.client import connect
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import clean, note, one_line


def search(
    store: Annotated[str, typer.Argument(help="A store's name or id.")],
    query: Annotated[list[str], typer.Argument(help="A question, or key words.")],
    limit: Annotated[int | None, typer.Option("--limit", "-n", help="Default: 5.")] = None,
    links: Annotated[bool, typer.Option("--links", help="Add the notes linked with hits.")] = False,
    embedding_model: Annotated[
        str | None, typer.Option(help="A model id, `local` or `none`. Default: the server's.")
    ] = None,
    vector_weight: Annotated[float | None, typer.Option(help="Default: 0.5.")] = None,
    keyword_weight: Annotated[float | None, typer.Option(help="Default: 0.5.")] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Find the memories that best match a query."""
    from hostler.cli.memory import find_store

    client = connect(data_dir, server)
    found = client.get(
        "/v1/oma/memory_search",
        memory_store_id=find_store(client, store),
        query=" ".join(query),
        top_k=limit,
        follow_links="true" if links else None,
        embedding_model=embedding_model,
        vector_weight=vector_weight,
        keyword_weight=keyword_weight,
    )
    if as_json:
        return show.as_json(found)
    for hit in found["data"]:
        why = f"linked with {hit['linked_with']}" if hit["linked_with"] else f"{hit['score']:.2f}"
        print(clean(f"{hit['path']}  ({why})\n  {one_line(hit['text'], 1000)}"))
    for warning in found["warnings"] + ([] if found["data"] else ["No memory matches."]):
        note(warning)
    return None


def reindex(
    store: Annotated[str, typer.Argument(help="A store's name or id.")],
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Drop a store's indexes and vectors. Its next search makes them again."""
    from hostler.cli.memory import find_store

    client = connect(data_dir, server)
    result = client.delete(f"/v1/oma/memory_stores/{find_store(client, store)}/index")
    show.done("Dropped the indexes. The next search makes them again.", result, as_json)
