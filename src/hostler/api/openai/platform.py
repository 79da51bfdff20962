"""The routes that are older than the Agents API. They take no beta header."""

from typing import Any

from hostler.api import openai
from hostler.api.openai import environments, files, skills, webhooks
from hostler.api.routing import Dialect
from hostler.core.errors import HostlerError


def _error_body(status: int, error: HostlerError, request_id: str) -> Any:
    body = openai.DIALECT.error_body(status, error, request_id)
    if status == 404:
        body["error"] |= {"type": "invalid_request_error", "code": None}
    return body


DIALECT = Dialect(openai.DIALECT.request_id_header, _error_body)
ROUTERS = [
    environments.codex_router,
    files.router,
    skills.router,
    webhooks.router,
]
