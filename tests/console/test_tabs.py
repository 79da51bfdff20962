"""The tabs beside a session's conversation. Most share one session."""

import asyncio
import contextlib
import io
import re
from pathlib import Path

import pytest
from PIL import Image
from playwright.async_api import expect

from tests.console.showcase import packed
from tests.console.support import PHONE, look
from tests.console.test_session import create, ended, picture, post, records, said, visit
from tests.support.chat import eventually
from tests.support.model import Call, Reply, bash, results_in
from tests.support.scripts import call
from tests.support.server import KEY

OUTPUTS = "/mnt/session/outputs"
SERVE = "python3 -u -m http.server 8000 -d site"
REPORT = "# Sales\n\nThey **rose** by 12%.\n\n![By month](chart.png)\n"
TABLE = 'Town;Sales\r\n"Köln; Deutz";1200\r\nOslo;80\r\n'.encode("utf-8-sig")
PAGE = '<style>h1 { color: teal }</style><h1>Sales</h1><img src="chart.png" alt="By month">'


def pdf():
    pages = [Image.new("RGB", (300, 200), color) for color in ("red", "blue")]
    pages[0].save(data := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:])
    return data.getvalue()


async def put(http, session_id, files, folder=OUTPUTS):
    for name, content in files.items():
        path = f"/v1/oma/sessions/{session_id}/files/content"
        response = await http.post(path, params={"path": f"{folder}/{name}"}, content=content)
        assert response.status_code == 200, response.text


async def get(http, session_id, path="", /, **params):
    return await http.get(f"/v1/oma/sessions/{session_id}{path}", params=params)


@pytest.fixture(scope="module")
async def staged(server, http, shared_model):
    """It has edited files, failed once, left outputs and started a web server."""
    prices = {"input": 3, "output": 15}
    await server.add_card("mock-priced", shared_model, context_window=50_000, prices=prices)
    steps = [{"step": text, "status": "completed"} for text in ("Fix the total", "Serve the site")]
    edit = {"file_path": "src/total.py", "old_string": "max", "new_string": "sum"}
    script = shared_model.play(
        call("read", file_path="missing.txt"),
        Reply(calls=[Call("edit", edit), Call("plan", {"steps": steps})]),
        bash("rm old.txt; mkdir site; echo served >site/index.html; sleep 0.1"),
        call("start_job", command=SERVE),
        Reply("Done.", prompt_tokens=20_000, cached_tokens=15_000),
    )
    fields = {"model": "mock-priced", "budget_usd": 1, "title": "Sales report"}
    session_id = await create(http, extras=["plan", "jobs"], **fields)
    files = {"src/total.py": "def total(prices):\n    return max(prices)\n", "old.txt": "old\n"}
    await http.post(f"/v1/oma/sessions/{session_id}/workspace", content=packed(files))
    outputs = {"report.md": REPORT, "sales.csv": TABLE, "page.html": PAGE}
    await put(http, session_id, outputs | {"chart.png": picture(), "slides.pdf": pdf()})
    await post(http, f"/{session_id}/events", events=[said(script.prompt)])
    await ended(http, session_id)
    return session_id


def side(page):
    return page.get_by_role("complementary", name="Details")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, start):
    return scope.get_by_role("link", name=re.compile("^" + re.escape(start).replace("/", r"\/")))


def group(page, name):
    return side(page).get_by_role("group", name=name, exact=True)


async def saved(page, name):
    async with page.expect_download() as download:
        await link(page, name).click()
    return await asyncio.to_thread(Path(await (await download.value).path()).read_bytes)


@pytest.mark.long
async def test_the_overview_leads_to_outputs_which_have_previews(page, staged):
    await visit(page, staged, "?tab=overview")
    await expect(group(page, "Plan")).to_contain_text("2 of 2 done")
    await expect(group(page, "Context")).to_contain_text("20K of 50K tokens")
    await expect(group(page, "Cost")).to_contain_text(re.compile(r"\$0\.\d+ of \$1\.00"))
    await expect(group(page, "Changes")).to_contain_text("total.py")
    await expect(group(page, "Outputs").get_by_role("link")).to_have_count(5)
    await look(page, "tab-overview")

    async def show(name):
        await link(page.get_by_role("navigation", name="Path"), OUTPUTS).click()
        await link(side(page), name).click()

    contents = page.get_by_role("region", name="Contents")
    await link(side(page), "report.md").click()
    await expect(contents.get_by_role("heading")).to_have_text("Sales")
    await expect(contents.get_by_alt_text("By month")).to_have_js_property("naturalWidth", 320)
    await look(page, "tab-files-markdown")
    await side(page).get_by_text("Source", exact=True).click()
    await expect(contents).to_contain_text("**rose**")
    assert await saved(page, "Download the file") == REPORT.encode()
    await show("sales.csv")
    await expect(contents.get_by_role("cell")).to_have_text(["Köln; Deutz", "1200", "Oslo", "80"])
    await look(page, "tab-files-table")
    await show("page.html")
    frame = contents.frame_locator("iframe")
    await expect(frame.get_by_role("heading")).to_have_css("color", "rgb(0, 128, 128)")
    await expect(frame.get_by_alt_text("By month")).to_have_js_property("naturalWidth", 320)
    await show("slides.pdf")
    await button(contents, "2").click()
    blue = "document.querySelector('canvas').getContext('2d').getImageData(9, 9, 1, 1).data"
    await eventually(lambda: page.evaluate(f"{blue}[2] > 200 && {blue}[0] < 50"))
    await look(page, "tab-files-pdf")


@pytest.mark.long
async def test_relative_links_open_their_files_in_the_same_viewer(page, http, model):
    index = "# Index\n\n[Next](<parts/día 1.md#top>) [Up](#top) "
    index += "[Run](javascript:alert(1)) [Far](//a.test/b)"
    part = "# Part\n\n![Chart](<../by month.png>) ![Copy](../chart(1).png)\n\n[Back](../index.md)"
    files = {"index.md": index, "parts/día 1.md": part}
    session_id, script = await create(http), model.play(bash("true"), Reply("Done."))
    await put(http, session_id, files | dict.fromkeys(("by month.png", "chart(1).png"), picture()))
    await post(http, f"/{session_id}/events", events=[said(script.prompt)])
    await ended(http, session_id)
    outputs = (await http.get("/v1/files", params={"scope_id": session_id})).json()["data"]
    stored = next(one["id"] for one in outputs if one["filename"] == "index.md")

    contents = page.get_by_role("region", name="Contents")
    for name, start in {
        "tab": f"/sessions/{session_id}?tab=files&file={OUTPUTS}/index.md",
        "page": f"/files?file={stored}",
    }.items():
        await page.goto(start)
        await expect(contents.get_by_role("link")).to_have_text(["Next"])
        await link(contents, "Next").click()
        for alt in ("Chart", "Copy"):
            await expect(contents.get_by_alt_text(alt)).to_have_js_property("naturalWidth", 320)
        await look(page, f"links-{name}")
        await link(contents, "Back").click()
        await expect(contents.get_by_role("heading")).to_have_text("Index")
        assert page.url.partition("?")[0].endswith(start.partition("?")[0])


@pytest.mark.long
async def test_changes_and_uploads(page, http, staged):
    await visit(page, staged, "?tab=changes")
    await expect(side(page).locator("[data-kind=removed]")).to_have_text(
        [re.compile("old"), re.compile(r"return max\(prices\)")]
    )
    await look(page, "tab-changes")
    assert b"+    return sum(prices)" in await saved(page, "Download the patch")
    await link(side(page), "Open the file").last.click()
    await expect(page.get_by_role("region", name="Contents")).to_contain_text("def total")

    await link(side(page), "/workspace").click()
    await expect(link(side(page), "site")).to_be_visible()
    for text in (b"one", b"three"):
        file = {"name": "my notes.txt", "mimeType": "text/plain", "buffer": text}
        await page.get_by_label("Files to upload").set_input_files(file)
        if text == b"three":
            await button(page, "Replace").click()
        await expect(link(side(page), "my notes.txt")).to_contain_text(f"{len(text)} B")
    assert (await get(http, staged, "/files/content", path="my notes.txt")).text == "three"
    await look(page, "tab-files")

    await button(page, "Changes").click()
    await expect(side(page)).to_contain_text("my notes.txt")
    await side(page).get_by_text("Last turn").click()
    await expect(side(page)).to_contain_text("3 files")


@pytest.mark.long
async def test_a_terminal_a_preview_and_stopping_what_runs(open_page, server, http, staged):
    async def sleep_has_ended():
        return "sleep 601" not in (await get(http, staged, "/processes")).text

    page = await open_page(server, other_hosts=["http://pv-"])
    # Containers need Docker, so only their answers are made up.
    service = {"name": "db", "image": "postgres:17", "state": "running", "ports": [5432]}
    await page.route("**/services", lambda route: route.fulfill(json={"data": [service]}))
    await page.route("**/services/db/log", lambda route: route.fulfill(json={"log": "ready"}))
    await visit(page, staged, "?tab=terminal")
    tickets = asyncio.Queue()
    await page.route("**/tickets", tickets.put)
    await button(page, "Open a terminal").click()
    await expect(page.get_by_label("Terminal input")).to_be_focused()
    await page.keyboard.insert_text("echo é$((6 * 7)); sleep 601; echo stopped=$?")
    await page.keyboard.press("Enter")
    await (await tickets.get()).continue_()  # so all of that was typed before it connected
    await expect(screen := page.locator(".xterm-rows")).to_contain_text("é42")
    await look(page, "tab-terminal")
    await page.keyboard.press("Shift+Tab")
    await expect(button(page, "Hang up")).to_be_focused()

    await button(page, "Processes").click()
    async with page.context.expect_page() as opened:
        await button(page, "Preview port 8000").click()
    await expect((await opened.value).locator("body")).to_have_text("served")
    await (await opened.value).close()
    await group(page, "Background jobs").get_by_text(SERVE).click()
    await expect(group(page, "Background jobs")).to_contain_text("GET / HTTP")
    await group(page, "Containers").get_by_text("postgres:17").click()
    await expect(group(page, "Containers")).to_contain_text("ready")
    await look(page, "tab-processes")
    await button(page, "Revoke the link to port 8000").click()
    await expect(group(page, "Preview links")).to_have_count(0)
    await button(page, "Stop the process sleep 601").click()
    await button(page.get_by_role("dialog"), "Stop").click()

    await button(page, "Terminal").click()
    await expect(screen).to_contain_text("stopped=14")  # by a signal
    await eventually(sleep_has_ended)
    await page.get_by_label("Terminal input").focus()
    await page.keyboard.type("jobs; exit 3\n")
    await expect(side(page).get_by_role("status")).to_contain_text("ended with status 3")


async def test_a_viewer_on_a_phone_finds_the_failure(open_page, server, http, staged):
    key = (await http.post("/v1/oma/api_keys", json={"name": "v", "role": "viewer"})).json()["key"]
    page = await open_page(server, key, viewport=PHONE)
    failed = (await records(http, staged, "tool_call"))[0]["id"]
    await visit(page, staged, "?tab=timeline")
    row = side(page).get_by_role("row").filter(has_text="read")
    await expect(row.get_by_role("cell")).to_contain_text(["1", "1", "s", "s"])
    await look(page, "tab-timeline")
    await page.get_by_label("Only failures").check()
    await expect(page.get_by_role("region", name="Calls").get_by_role("link")).to_have_count(2)
    await link(side(page), "read failed").press("Enter")
    await expect(side(page)).to_be_hidden()
    await expect(page.locator(f"[data-event='{failed}']")).to_be_in_viewport()

    await button(page, "Details").click()
    await expect(button(page, "Terminal")).to_have_count(0)
    await button(page, "Files").click()
    await expect(link(side(page), "Download the folder")).to_be_visible()
    await expect(button(page, "Upload files")).to_have_count(0)
    await button(page, "Processes").click()
    await expect(group(page, "Ports")).to_contain_text("8000")
    await expect(side(page).get_by_role("button", name=re.compile("^Stop|^Prev"))).to_have_count(0)

    await button(page, "Events").click()
    await side(page).get_by_role("button", name="turn_ended").click()
    await expect(side(page)).to_contain_text('"reason": "completed"')
    await look(page, "tab-events")
    await page.get_by_label("Show", exact=True).select_option("Errors")
    errors = page.get_by_role("region", name="Records").get_by_role("button")
    await expect(errors).to_have_text([re.compile("tool_result.*missing.txt")])


@pytest.mark.long
async def test_the_tabs_follow_threads_and_a_rewind_and_wake_no_sandbox(page, http, model):
    child = model.play(Reply("It is mild."))
    steps = [{"id": "a", "step": child.prompt, "agent": "self"}]

    def answer(step, request):
        if all(tool["name"] != "make_plan" for tool in request["tools"]):
            return child.answers[0]
        return Reply("No.") if results_in(request) else call("make_plan", goal="g", steps=steps)

    child.answer = answer
    session_id = await create(http, plan={})
    await visit(page, session_id)
    empties = {
        "Files": "This folder is empty",
        "Changes": "Nothing has changed",
        "Terminal": "Open a terminal",
        "Processes": "The sandbox is asleep",
        "Events": "No such events",
        "Timeline": "No calls yet",
    }
    for tab, text in empties.items():
        await button(page, tab).click()
        await expect(side(page).get_by_text(text, exact=True)).to_be_visible()
    assert (await get(http, session_id, "/processes")).json()["running"] is False

    await post(http, f"/{session_id}/events", events=[said(child.prompt)])
    await expect(link(side(page), "make_plan")).to_be_visible()
    await expect(page.get_by_text("No.", exact=True)).to_be_visible()
    await button(page, "Overview").click()
    await group(page, "Threads").get_by_role("link").last.click()
    await expect(page.get_by_text("its own thread")).to_be_visible()
    await look(page, "tab-overview-threads")

    await button(page, "Events").click()
    await expect(newest := side(page).locator("[data-index='0']")).to_contain_text("status")
    await post(http, f"/{session_id}", title="Renamed")
    await expect(newest).to_contain_text("session_updated")
    await button(page, "Timeline").click()
    await expect(link(side(page), "make_plan")).to_be_visible()
    await post(http, f"/{session_id}/rewind")
    await expect(side(page)).to_contain_text("No calls yet")


@contextlib.asynccontextmanager
async def listener():
    """Yields an address, and a list that gains an entry for each connection, even an idle one."""
    seen = []

    def note(_, writer):
        seen.append(writer.get_extra_info("peername"))
        writer.close()

    async with await asyncio.start_server(note, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", seen


def marked_up(url):
    run = "console.log('ran')"
    html = f"""<h1>Shown</h1><script>{run}</script><script src="{url}/js"></script>
        <img src="{url}/img" srcset="{url}/2x 2x" onerror="{run}"><img name="querySelectorAll">
        <base href="{url}"><link rel="preconnect" href="{url}"><link rel="stylesheet" href="{url}">
        <meta http-equiv="refresh" content="0;url={url}/go"><iframe src="{url}/frame"></iframe>
        <style>@import "{url}/css"; h1 {{ background: url({url}/bg) }}</style>
        <video poster="{url}/poster"></video><object data="{url}/object"></object>
        <div><template shadowrootmode="open"><link rel="preconnect" href="{url}"></template></div>
        <form action="{url}/form"><input name="getAttributeNames"><button>Send</button></form>
        <a href="{url}/link" target="_top">Go</a>"""
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" width="50" height="50" onload="{run}">
        <script>{run}</script><image href="{url}/svg" width="9" height="9"/>
        <style>@import "{url}/css";</style></svg>"""
    markdown = f"# Shown\n\n![a]({url}/a.png) ![b]({url[5:]}/b.png) ![c](a.svg)\n\n{html}"
    name = f"<img src=x onerror={run}>.txt"
    return {"a.html": html, "a.svg": svg, "a.md": markdown, "a.csv": f"a\n{html}", name: html}


async def test_markup_in_files_and_their_names_neither_runs_nor_fetches(browser, server, http):
    session_id, logged = await create(http), []

    async def without_policy(route):
        """So that the previews are seen to be safe by themselves. A frame keeps its own."""
        response = await route.fetch()
        await route.fulfill(body=await response.body(), content_type="text/html")

    options = {"base_url": server.url, "extra_http_headers": {"x-api-key": KEY}}
    async with listener() as (url, seen), await browser.new_context(**options) as context:
        await put(http, session_id, files := marked_up(url), "/workspace")
        context.on("console", lambda message: logged.append(message.text))
        page = await context.new_page()
        await page.route(re.compile(r"\?tab="), without_policy)
        await visit(page, session_id, "?tab=changes")
        await expect(side(page)).to_contain_text("<img src=x onerror")
        await button(page, "Files").click()
        contents = page.get_by_role("region", name="Contents")
        for name in files:
            await link(side(page), name).click()
            if name == "a.html":
                await contents.frame_locator("iframe").get_by_text("Go").click()
                await contents.frame_locator("iframe").get_by_text("Send").click()
                await expect(contents.frame_locator("iframe").get_by_text("Shown")).to_be_visible()
            elif name in ("a.svg", "a.md"):
                await expect(contents.locator("img")).to_have_js_property("naturalWidth", 50)
                await expect(contents.locator("img")).to_have_attribute("src", re.compile("^data:"))
            else:
                await expect(contents).to_contain_text("<script>")
            await link(side(page), "/workspace").click()

    assert (seen, "ran" in logged) == ([], False)
