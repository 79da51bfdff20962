"""The ASGI application: every dialect's routes over one runtime."""

from starlette.routing import Route
from starlette.routing import Router as Application

from hostler.api import anthropic, oma, openai, operations
from hostler.api.routing import Dialect, Endpoint, Router
from hostler.runtime.services import Runtime

# The prefix chooses the dialect of an error, also for a path that no route has.
VIEWS: list[tuple[str, Dialect, list[Router]]] = [
    ("/", anthropic.DIALECT, [*anthropic.ROUTERS, *oma.ROUTERS, operations.router]),
    ("/openai/", openai.DIALECT, openai.ROUTERS),
]


def create_app(runtime: Runtime) -> Application:
    routes = [
        Route(path, Endpoint(runtime, dialect, methods))
        for _, dialect, routers in VIEWS
        for router in routers
        for path, methods in router.paths.items()
    ]
    for prefix, dialect, _ in sorted(VIEWS, key=lambda view: -len(view[0])):
        routes.append(Route(prefix + "{rest:path}", Endpoint(runtime, dialect, {})))
    return Application(routes, redirect_slashes=False)
