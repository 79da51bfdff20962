"""The ASGI application: every dialect's routes over one runtime."""

from typing import cast

from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.routing import Router as Application
from starlette.types import ASGIApp

from hostler.api import anthropic, oma, openai, operations
from hostler.api.preview import WithPreviews
from hostler.api.routing import WEBSOCKET, Dialect, Endpoint, Router
from hostler.runtime.services import Runtime

# The prefix chooses the dialect of an error, also for a path that no route has.
VIEWS: list[tuple[str, Dialect, list[Router]]] = [
    ("/", anthropic.DIALECT, [*anthropic.ROUTERS, *oma.ROUTERS, operations.router]),
    ("/openai/", openai.DIALECT, openai.ROUTERS),
]


def create_app(runtime: Runtime) -> ASGIApp:
    routes: list[BaseRoute] = [
        Route(path, Endpoint(runtime, dialect, methods))
        for _, dialect, routers in VIEWS
        for router in routers
        for path, methods in router.paths.items()
    ]
    routes += [
        WebSocketRoute(route.path, route.endpoint)
        for route in routes
        if isinstance(route, Route) and WEBSOCKET in cast(Endpoint, route.endpoint).operations
    ]
    for prefix, dialect, _ in sorted(VIEWS, key=lambda view: -len(view[0])):
        path, nothing = prefix + "{rest:path}", Endpoint(runtime, dialect, {})
        routes += [Route(path, nothing), WebSocketRoute(path, nothing)]
    return WithPreviews(runtime, Application(routes, redirect_slashes=False))
