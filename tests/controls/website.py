"""A web server for tests to run in a sandbox: `python3 website.py ADDRESS PORT`."""

import base64
import hashlib
import json
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if key := self.headers["sec-websocket-key"]:
            return self.echo_messages(key)
        if self.path == "/stream":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst\n")
            return time.sleep(60)
        return self.describe(b"")

    def do_POST(self):
        self.describe(self.rfile.read(int(self.headers["content-length"])))

    def describe(self, body):
        """Answers with the request, and with the headers that the query asks for."""
        wanted = dict(parse_qsl(urlsplit(self.path).query))
        seen = {name.lower(): value for name, value in self.headers.items()}
        answer = json.dumps({"path": self.path, "sha": hashlib.sha1(body).hexdigest()} | seen)
        self.send_response(302 if "location" in wanted else 200)
        for name, value in (wanted | {"content-length": len(answer)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.encode())

    def echo_messages(self, key):
        proof = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
        self.send_response(101)
        self.send_header("connection", "upgrade")
        self.send_header("upgrade", "websocket")
        self.send_header("sec-websocket-accept", base64.b64encode(proof).decode())
        self.send_header("sec-websocket-protocol", self.headers["sec-websocket-protocol"] or "")
        self.end_headers()
        while head := self.rfile.read(6):
            data = self.rfile.read(head[1] & 127)
            plain = bytes(byte ^ head[2 + index % 4] for index, byte in enumerate(data))
            self.wfile.write(bytes([head[0], len(plain)]) + plain)


if __name__ == "__main__":
    ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
