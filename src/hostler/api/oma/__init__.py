"""Hostler's own API, under /v1/oma/. It speaks in the core's neutral types."""

from hostler.api.oma import (
    apply,
    builds,
    cards,
    changes,
    controls,
    history,
    keys,
    network,
    previews,
    providers,
    sessions,
    storage,
    terminal,
    transfer,
)

ROUTERS = [
    transfer.router,
    sessions.router,
    providers.router,
    cards.router,
    keys.router,
    apply.router,
    builds.router,
    changes.router,
    controls.router,
    history.router,
    network.router,
    previews.router,
    storage.router,
    terminal.router,
]
