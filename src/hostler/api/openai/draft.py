"""What the pieces of a request build together."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from hostler.core.mounts import Mount
from hostler.core.records import Record
from hostler.core.specs import AgentSpec, Session
from hostler.runtime.services import Runtime
from hostler.store.sql import Tx


@dataclass
class Draft:
    """An agent as it is being edited: a saved one, or else the copy that `session_id` runs.

    `spec` shares its lists with the original, so it is changed only through `set` and `hint`.
    """

    runtime: Runtime
    tx: Tx
    spec: AgentSpec
    session_id: str | None = None
    prefix: str = ""  # the agent's path in the request
    vault_ids: list[str] = field(default_factory=list)
    resources: list[Mount] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # more for `create` or `update`
    history: list[Record] = field(default_factory=list)
    # Steps for when the session is stored, in the same transaction.
    then: list[Callable[[Session], None]] = field(default_factory=list)
    # Where in the request each new tool or server of the spec was, by its `id()`.
    sources: dict[int, str] = field(default_factory=dict)

    def at(self, param: str) -> str:
        return self.prefix + param

    def set(self, **changes: Any) -> None:
        self.spec = replace(self.spec, **changes)

    def tools_but(self, kind: type) -> list[Any]:
        return [tool for tool in self.spec.tools if not isinstance(tool, kind)]

    def hint(self, name: str, value: object) -> None:
        """Keep a value that is only echoed. An empty one is forgotten."""
        others = {key: kept for key, kept in self.spec.echo.items() if key != name}
        self.set(echo=others | {name: value} if value else others)
