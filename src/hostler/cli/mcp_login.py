"""Receives a browser on this machine's loopback, at the end of an OAuth sign-in."""

import sys
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from hostler.cli.client import Client
from hostler.cli.text import Json, clean, note
from hostler.core.errors import Invalid

_OAUTH = "/v1/oma/oauth"
_ANSWER = ("state", "code", "iss", "error", "error_description")


def sign_in(client: Client, body: Json, port: int, browser: bool) -> Json:
    """The login, once it has succeeded."""

    class Callback(BaseHTTPRequestHandler):
        timeout = 2  # browsers open connections that they never use

        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            status, text = 404, "This is not the sign-in that was started."
            if query.get("state") == state:
                answer = {name: query[name] for name in _ANSWER if name in query}
                with suppress(Invalid):
                    error = client.get(f"{_OAUTH}/callback", **answer)["error"]
                    status, text = 200, error or "You are signed in, and can close this page."
            self.send_response(status)
            self.send_header("content-type", "text/plain; charset=utf-8")
            self.send_header("x-content-type-options", "nosniff")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            pass

    try:
        listener = HTTPServer(("127.0.0.1", port), Callback)
    except OSError as error:
        raise Invalid(f"Cannot listen on port {port}: {error.strerror}.") from None
    with listener:
        listener.timeout = 2  # asking this often also keeps a background engine alive
        back = f"http://127.0.0.1:{listener.server_port}/callback"
        login = client.post(f"{_OAUTH}/authorize", body | {"redirect_uri": back})
        state = dict(parse_qsl(urlsplit(page := login["authorization_url"]).query))["state"]
        note(f"To sign in, open this in a browser on this machine:\n\n{clean(page)}\n")
        if browser and sys.stderr.isatty():
            webbrowser.open(page)
        while login["status"] == "pending":
            listener.handle_request()
            login = client.get(f"{_OAUTH}/logins/{login['id']}")
    if login["error"]:
        raise Invalid(login["error"])
    return login
