"""The ASGI application: every dialect's routes over one runtime."""

from collections.abc import Awaitable
from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send

from hostler.api import anthropic, oma, openai, operations
from hostler.api.openai import platform
from hostler.api.paths import Paths
from hostler.api.preview import WithPreviews
from hostler.api.routing import Dialect, Endpoint, Operation, Router
from hostler.runtime.services import Runtime

# The prefix chooses the dialect of an error, also for a path that no route has.
VIEWS: list[tuple[str, Dialect, list[Router]]] = [
    ("/", anthropic.DIALECT, [*anthropic.ROUTERS, *oma.ROUTERS, operations.router]),
    ("/openai/", openai.DIALECT, openai.ROUTERS),
    ("/openai/v1/files", platform.DIALECT, platform.ROUTERS),
]


def create_app(runtime: Runtime) -> ASGIApp:
    paths: Paths[Endpoint] = Paths()
    for _, dialect, routers in VIEWS:
        merged: dict[str, dict[str, Operation]] = {}
        for path, methods in (each for router in routers for each in router.paths.items()):
            merged.setdefault(path, {}).update(methods)
        for path, methods in merged.items():
            paths.add(path, Endpoint(runtime, dialect, methods))
    refusals = [(prefix, Endpoint(runtime, dialect, {})) for prefix, dialect, _ in reversed(VIEWS)]

    def route(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path, raw = scope["path"], scope.get("raw_path") or b""
        # Split before decoding, since an id may hold an escaped slash.
        segments = [*map(unquote, raw.decode("latin-1").split("/"))] if b"%" in raw else None
        if found := paths.find(segments or path.split("/")):
            endpoint, scope["path_params"] = found
        else:
            endpoint = next((one for at, one in refusals if path.startswith(at)), refusals[-1][1])
        return endpoint(scope, receive, send)

    return WithPreviews(runtime, route)
