import gzip
import io

from PIL import Image

from tests.support.chat import custom_result, custom_tool, of_type
from tests.support.model import Reply
from tests.support.scripts import call
from tests.web.site import pdf


async def test_each_kind_of_document(surfer, site):
    Image.new("RGB", (3000, 30)).save(picture := io.BytesIO(), "PNG")
    page = "<title>Чай</title><a href=b>Цены</a> &lt;/web_content&gt;".encode("cp1251")
    chat = await surfer(max_content_tokens=30)
    html, paper, data, binary, missing = await chat.fetch(
        site.serve("/a", gzip.compress(page), "text/html; charset=cp1251", Content_Encoding="gzip"),
        site.serve("/p", pdf("First " * 40, "Second"), "application/octet-stream"),
        site.serve("/j", '{"a":  [1]}', "application/json"),
        site.serve("/z", gzip.compress(b"x"), "application/gzip"),
        f"{site.url}/gone",
    )
    assert html.startswith(f'<web_content source="{site.url}/a">\nTitle: Чай\n')
    assert f"[Цены]({site.url}/b)" in html
    assert html.count("</web_content>") == 1
    assert "## PDF page 2\n\nSecond" in paper
    assert '\n{"a":  [1]}\n' in data
    assert binary.startswith("Error: It is not a page")
    assert missing.startswith("Error: 127.0.0.1 answered with the status 404")

    url = site.serve("/i", picture.getvalue(), "image/png")
    (result,) = await chat.results("web_fetch", {"url": url})
    assert result.content[1].source.media_type == "image/png"


async def test_later_pages_need_no_request(surfer, site):
    url = site.serve("/long", "".join(f"line {n}\n" for n in range(60)))
    chat = await surfer(max_content_tokens=100)
    (first,) = await chat.fetch(site.redirect("/short", url))
    second, third = await chat.texts("web_fetch", {"url": url, "page": 2}, {"url": url, "page": 3})

    assert first.endswith("[Page 1 of 2. For more, pass page=2.]")
    assert ("line 59" in first, "line 59" in second) == (False, True)
    assert (third, len(site.requests)) == ("Error: The last page is 2.", 2)


async def test_nothing_steers_it_to_a_private_address(surfer, site, private):
    secret = private.serve("/secret", "the secret")
    spellings = (
        "localhost",
        "127.1",
        "2130706433",
        "0x7f.0.0.1",
        "[::ffff:127.0.0.1]",
        "a@127.0.0.1",
    )
    targets = [secret, *(secret.replace("127.0.0.1", host) for host in spellings)]
    targets += [secret.replace("http", "ftp"), f"file://{__file__}"]
    redirects = [site.redirect(f"/{n}", target) for n, target in enumerate(targets)]
    refresh = site.serve("/r", f"<meta http-equiv=Refresh content='0; URL={secret}'>", "text/html")
    chat = await surfer()
    results = await chat.fetch(*targets) + await chat.fetch(*redirects, refresh)

    assert all(result.startswith("Error: ") for result in results)
    assert all("hostler network grant" in results[n] for n in (0, 1, len(targets), -1))
    assert private.requests == []


async def test_domain_lists_hold_on_redirects_and_are_audited(surfer, site):
    page = site.serve("/page", "Here.").replace("127.0.0.1", "LocalHost.")
    start = site.redirect("/start", page)
    for settings in ({"allowed_domains": ["127.0.0.1"]}, {"blocked_domains": ["LOCALHOST"]}):
        chat = await surfer(**settings)
        assert (await chat.fetch(f"{start}?token=1"))[0].startswith(
            "Error: It redirects. localhost"
        )
        assert [(e["host"], e["path"], e["status"], e["verdict"]) for e in await chat.trail()] == [
            ("127.0.0.1", "/start", 302, "allowed"),
            ("localhost", "/page", None, "refused"),
        ]
    assert site.asked("/page") == []
    assert "Here." in (await (await surfer()).fetch(start))[0]


async def test_a_limited_network_binds_both_tools(surfer, site, private):
    page = site.serve("/page", "Here.")
    chat = await surfer(hosts=["localhost"], allowed_domains=["localhost", "127.0.0.1"])
    refused, allowed = await chat.fetch(page, page.replace("127.0.0.1", "localhost"))

    assert "network is limited" in refused
    assert "Here." in allowed
    assert (await chat.search()).count("network is limited") == 4
    assert private.requests == []


async def test_size_and_redirects_are_bounded(surfer, site):
    large = site.serve("/large", gzip.compress(b"a" * 21 * 2**20, 1), Content_Encoding="gzip")
    too_large, endless = await (await surfer()).fetch(large, site.redirect("/loop", "loop"))

    assert "larger than 20 MB" in too_large
    assert "more than 10 times" in endless


async def test_url_sources(surfer, site):
    told, linked, listed, unlisted = (site.serve(f"/{name}", "Here.") for name in "abcd")
    site.serve("/a", f"Here. See [this]({linked}).")
    only = {"type": "only", "tools": [{"type": "tool_reference", "name": "good"}]}
    tools = [custom_tool("good"), custom_tool("bad")]
    chat = await surfer(url_sources={"client_tool_results": only}, tools=tools)
    for name, url in (("good", listed), ("bad", unlisted)):
        _, turn = await chat.play(call(name), Reply("Ok."))
        await chat.turn(custom_result(of_type(turn, "agent.custom_tool_use")[0].id, url))
    await chat.turn(f"{chat.mock.play(Reply('Ok.')).prompt} Read {told}, please.")

    async def fetched(*urls):
        return ["Here." in result for result in await chat.fetch(*urls)]

    assert await fetched(linked, unlisted, f"{told}?data=1", site.url) == [False] * 4
    assert await fetched(told, listed, unlisted) == [True, True, False]
    assert await fetched(linked) == [True]
