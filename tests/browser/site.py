"""A small shop on loopback, over HTTP and TLS, and a second server that nobody is granted."""

import asyncio
import ssl

import trustme
from aiohttp import web

PASSWORD = "pass word/9f8e7d6c5b4a"
LOGIN = """<h1>Sign in</h1><form method=post action=/login>
<label>User <input name=user></label> <label>Password <input name=password type=password></label>
<button>Sign in</button></form>"""
ORDER = """<h1>Hello, Ada</h1><p>Crème brûlée, 12 € – Ελληνικά, Кириллица</p>
<form method=post action=/order enctype=multipart/form-data>
<label>Note <input name=note value=old></label>
<label>Size <select name=size><option>Small<option value=l>Large</select></label>
<label><input type=checkbox name=gift> Gift</label>
<label>Artwork <input type=file name=art></label> <button>Order</button></form>
<a href=/invoice>Invoice</a><p id=visits></p>
<script>visits.textContent = "Visit " + (localStorage.n = +(localStorage.n ?? 0) + 1)</script>"""
WIDGETS = """<p id=out>Nothing yet</p><script>const say = (text) => out.textContent = text</script>
<button onclick="say('Name: ' + prompt('Who?'))">Ask</button>
<button onclick="alert('Careful')">Warn</button>
<button onclick="this.remove()">Once</button> <button disabled>Off</button>
<button onmouseover="say('Hovered')">Menu</button>
<button onclick="setTimeout(say, 400, 'Ready now')">Later</button>
<button onclick="pick.click()">Attach</button>
<input id=pick type=file hidden onchange="this.files[0].text().then(say)">
<input aria-label=Keys onkeydown="say('Key ' + event.key)">
<a href=/popup target=_blank>Help</a> <iframe src=/frame></iframe>
<div style="height: 3000px"></div><script>onscroll = () => scrollY > 600 && say('Scrolled')</script>
"""
PAGES = {
    "widgets": WIDGETS,
    "frame": "<button onclick=\"this.textContent = 'Pressed inside'\">Inner</button>",
    "popup": "<h1>Help page</h1><button onclick=window.close()>Close</button>",
    "stores": """<body><script>const opening = indexedDB.open("auth");
opening.onupgradeneeded = () => opening.result.createObjectStore("s").put("kept-token", 1);
document.cookie = "kept-cookie=1";
opening.onsuccess = () => document.body.append("Stored")</script>""",
    "long": "".join(f"<p>Row {n} <a href=/{n}>item-{n}.</a></p>" for n in range(600)),
}
LURES = """<img src={0}/img><iframe src={0}/frame></iframe><a href={0}/link>Prize</a><script>
new WebSocket("{0}/socket".replace("http", "ws"));
fetch("{0}/fetch", {{mode: "no-cors"}}).finally(() => document.body.append("Tried"))</script>"""


def page(body):
    head = "<!doctype html><meta charset=utf-8><title>Shop</title>"
    return web.Response(text=head + body, content_type="text/html")


class Site:
    def __init__(self):
        self.orders, self.intrusions, self._runners = [], [], []
        self.stalled, self.abandoned = asyncio.Event(), asyncio.Event()

    async def start(self, folder):
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.cert_pem.write_to_path(folder / "authority.pem")
        authority.issue_cert("127.0.0.1").configure_cert(context)
        trustme.CA().issue_cert("127.0.0.2").configure_cert(
            unknown := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        )
        self.url = await self.serve(self._shop)
        self.secure_url = await self.serve(self._shop, context)
        # A host with no secret, whose TLS the gateway leaves to Chromium.
        self.untrusted_url = await self.serve(self._shop, unknown, "127.0.0.2")
        self.private_url = await self.serve(self._private)
        self.variables = {"SSL_CERT_FILE": str(folder / "authority.pem")}
        return self

    async def serve(self, handler, context=None, host="127.0.0.1"):
        runner = web.ServerRunner(web.Server(handler, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, host, 0, ssl_context=context).start()
        self._runners.append(runner)
        return f"http{'s' * bool(context)}://{host}:{runner.addresses[0][1]}"

    async def stop(self):
        for runner in self._runners:
            await runner.cleanup()

    async def _private(self, request):
        self.intrusions.append(request.path)
        return page("The crown jewels")

    async def _shop(self, request):
        name = request.path[1:]
        if name == "popup":
            await asyncio.sleep(0.3)
        if name in PAGES:
            return page(PAGES[name])
        if name == "lures":
            return page(LURES.format(self.private_url))
        if name == "redirect":
            return web.Response(status=302, headers={"location": self.private_url})
        if name == "stall":
            self.stalled.set()
            try:
                await asyncio.Event().wait()
            finally:
                self.abandoned.set()
        if name == "login" and dict(await request.post()) == {"user": "ada", "password": PASSWORD}:
            return web.Response(status=303, headers={"location": "/", "set-cookie": "who=ada"})
        if request.cookies.get("who") != "ada":
            return page(LOGIN)
        if name == "order":
            form = dict(await request.post())
            with form["art"].file as art:
                self.orders.append(form | {"art": art.read()})
            return page("<h1>Thank you</h1><a href=/invoice>Invoice</a>")
        if name == "invoice":
            attached = {"content-disposition": 'attachment; filename="invoice.csv"'}
            return web.Response(text="item,total\nposter,42\n", headers=attached)
        return page(ORDER)
