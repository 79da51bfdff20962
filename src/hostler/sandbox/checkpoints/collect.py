"""Garbage collection: mark from trees and blobs, then sweep. It blocks."""

from hostler.sandbox.checkpoints import manifests
from hostler.store.packs import reader, sweep
from hostler.store.packs.index import Index


def collect(index: Index, trees: frozenset[bytes], blobs: frozenset[bytes]) -> bool:
    """False if it is worth running again later. A tree that cannot be read stops it."""
    marked: set[bytes] = set()
    folders: set[bytes] = set()

    def mark(digest: bytes, is_tree: bool) -> None:
        if digest in (folders if is_tree else marked) or not reader.has(index, digest):
            return
        if is_tree:
            marked.update(manifests.reach(index, digest, folders, marked))
        else:
            marked.update(reader.reach(index, digest, None, marked))

    for digest in trees:
        mark(digest, True)
    for digest in blobs:
        mark(digest, False)
    return sweep.sweep(index, marked, folders, mark)
