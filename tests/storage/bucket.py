"""As much of S3 as a blob store uses. It checks that requests are signed, but not how."""

import re

from aiohttp import web

_LISTING = "<ListBucketResult><IsTruncated>false</IsTruncated>{}</ListBucketResult>"
_OBJECT = (
    "<Contents><Key>{}</Key><Size>{}</Size>"
    "<LastModified>2025-01-01T00:00:00Z</LastModified></Contents>"
)
_DELETED = "<DeleteResult><Deleted><Key>{}</Key></Deleted></DeleteResult>"
_HEADERS = {"ETag": '"1"', "Last-Modified": "Wed, 01 Jan 2025 00:00:00 GMT"}


class Bucket:
    def __init__(self):
        self.objects = {}
        self.refusing = False

    async def start(self):
        """The variables that point a client at it."""
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{bucket}{key:.*}", self._answer)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._runner.addresses[0][1]}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "NO_PROXY": "127.0.0.1",
        }

    async def stop(self):
        await self._runner.cleanup()

    async def _answer(self, request):
        key, body = request.match_info["key"].lstrip("/"), await request.read()
        if self.refusing or "Credential=test/" not in request.headers.get("Authorization", ""):
            return web.Response(status=403)
        if request.method == "PUT":
            self.objects[key] = body
            return web.Response(headers=_HEADERS)
        if "delete" in request.query:
            (key,) = re.findall("<Key>(.*?)</Key>", body.decode())
            self.objects.pop(key, None)
            return web.Response(text=_DELETED.format(key))
        if not key:
            keys = sorted(k for k in self.objects if k.startswith(request.query.get("prefix", "")))
            listed = "".join(_OBJECT.format(each, len(self.objects[each])) for each in keys)
            return web.Response(text=_LISTING.format(listed))
        if (data := self.objects.get(key)) is None:
            return web.Response(status=404)
        if "Range" not in request.headers:
            return web.Response(body=data, headers=_HEADERS)
        part = request.http_range
        headers = _HEADERS | {"Content-Range": f"bytes {part.start}-{part.stop - 1}/{len(data)}"}
        return web.Response(status=206, body=data[part], headers=headers)
