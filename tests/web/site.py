"""A website and search engines on loopback.

The engines follow SearXNG's documentation, clients of Brave's and Tavily's APIs, and the source of
ddgs.
"""

from aiohttp import web

# ddgs has fixed addresses, so in the child process its one way out is turned towards the fake.
SITECUSTOMIZE = """
import sys
if "hostler.tools.web.child" in sys.orig_argv:
    from ddgs.http_client import HttpClient
    send = HttpClient.request
    HttpClient.request = lambda self, method, url, **options: send(
        self, method, url.replace("https://", "{url}/"), **options
    )
"""


class Site:
    def __init__(self):
        self.answers, self.requests = {}, []

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    def serve(self, path, body=b"", kind="text/plain", status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = body.encode() if isinstance(body, str) else body
        self.answers[path] = {"body": body, "status": status}
        self.answers[path]["headers"] = {"Content-Type": kind} | headers
        return self.url + path

    def redirect(self, path, target):
        return self.serve(path, status=302, Location=target)

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    async def _answer(self, request):
        await request.read()
        self.requests.append(request)
        return web.Response(**self.answers.get(request.path, {"status": 404, "text": "Not here."}))


def pdf(*pages):
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Courier>>"]
    for text in pages:
        stream = f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET"
        objects.append(f"<</Length {len(stream)}>>stream\n{stream}\nendstream")
        objects.append(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F1 3 0 R>>>>"
            f"/Contents {len(objects)} 0 R>>"
        )
    kids = " ".join(f"{number} 0 R" for number in range(5, len(objects) + 1, 2))
    objects[1] = f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()
