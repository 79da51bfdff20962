"""Finds a path's endpoint in time that does not grow with the number of routes."""

from typing import Generic, TypeVar

T = TypeVar("T")
_ONE, _MANY = "{}", "{:path}"


class Paths(Generic[T]):
    """A fixed segment beats a `{parameter}`, which beats a `{parameter:path}` of several."""

    def __init__(self) -> None:
        self._fixed: dict[str, Paths[T]] = {}
        self._open: dict[str, Paths[T]] = {}
        self._end: tuple[T, list[str]] | None = None

    def add(self, template: str, value: T) -> None:
        node, names = self, []
        for segment in template.split("/"):
            if segment.startswith("{"):
                name, _, many = segment[1:-1].partition(":")
                names.append(name)
                node = node._open.setdefault(_MANY if many else _ONE, Paths())
            else:
                node = node._fixed.setdefault(segment, Paths())
        if node._end:
            raise ValueError(f"Another route already has the path {template}")
        node._end = (value, names)

    def find(self, segments: list[str]) -> tuple[T, dict[str, str]] | None:
        return self._find(segments, 0, ())

    def _find(
        self, segments: list[str], at: int, values: tuple[str, ...]
    ) -> tuple[T, dict[str, str]] | None:
        if at == len(segments):
            return self._end and (self._end[0], dict(zip(self._end[1], values, strict=True)))
        segment = segments[at]
        if (node := self._fixed.get(segment)) and (found := node._find(segments, at + 1, values)):
            return found
        node = self._open.get(_ONE) if segment else None
        if node and (found := node._find(segments, at + 1, (*values, segment))):
            return found
        if node := self._open.get(_MANY):
            for end in range(max(at + 1, len(segments) - 1), len(segments) + 1):  # one may follow
                if found := node._find(segments, end, (*values, "/".join(segments[at:end]))):
                    return found
        return None
