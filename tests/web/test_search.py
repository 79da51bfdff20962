"""An engine that the fake does not serve fails, so each test reaches its own in any order."""

import json

URLS = ["https://a.example/docs/1", "https://b.a.example/docs", "https://a.example/docsx"]
URLS += ["https://nota.example/docs", "javascript:alert(1)", URLS[0]]
LYON = {"type": "approximate", "city": "Lyon", "region": "Rhône", "country": "FR"}


def entries(field):
    return [{"url": url, "title": "Tides", field: "High\nat noon"} for url in URLS]


async def test_searxng_with_a_list_of_domains(surfer, private):
    private.serve("/searxng/search", json.dumps({"results": entries("content")}))
    chat = await surfer("web_search", allowed_domains=["a.example/docs"], user_location=LYON)
    found = await chat.search()

    assert f"1. Tides\n{URLS[0]}\nHigh at noon\n\n2. Tides\n{URLS[1]}\nHigh at noon\n</" in found
    assert "The user is in Lyon" in found
    assert dict(private.asked("/searxng/search")[0].query) == {
        "q": "tides site:a.example/docs",
        "format": "json",
        "language": "en-FR",
    }
    assert "not a public address" in (await chat.fetch(f"{private.url}/searxng/search"))[0]


async def test_brave(surfer, private):
    path = "/brave/res/v1/web/search"
    private.serve(path, json.dumps({"web": {"results": entries("description")}}))
    chat = await surfer("web_search", blocked_domains=["a.example"], user_location=LYON)

    assert f'"brave">\n1. Tides\n{URLS[3]}\nHigh at noon\n</' in await chat.search()
    (request,) = private.asked(path)
    sent = [request.headers[name] for name in ("X-Subscription-Token", "X-Loc-State-Name")]
    assert (sent, request.query["country"]) == (["brave-key", "Rhone"], "FR")


async def test_tavily_follows_an_engine_that_finds_nothing(surfer, private):
    private.serve("/searxng/search", '{"results": []}')
    private.serve("/tavily/search", json.dumps({"results": entries("content")}))
    chat = await surfer("web_search", allowed_domains=["nota.example"])

    assert f'"tavily">\n1. Tides\n{URLS[3]}' in await chat.search()
    (request,) = private.asked("/tavily/search")
    assert request.headers["Authorization"] == "Bearer tavily-key"
    assert (await request.json())["include_domains"] == ["nota.example"]


async def test_without_a_key(surfer, private):
    path = "/html.duckduckgo.com/html/"
    result = f'<div class="result__body"><h2>Tides</h2><a href="{URLS[0]}">At noon</a></div>'
    private.serve(path, f"<html><body>{result}</body></html>", "text/html")
    chat = await surfer("web_search", user_location={"type": "approximate", "country": "GB"})

    assert f'"duckduckgo">\n1. Tides\n{URLS[0]}\nAt noon' in await chat.search()
    assert private.asked(path)[0].query["l"] == "uk-en"
    assert (await chat.trail())[-1]["host"] == "html.duckduckgo.com"


async def test_when_all_fail_each_says_why(surfer, private):
    private.serve("/searxng/search", status=403)
    private.serve("/brave/res/v1/web/search", status=429)
    private.serve("/tavily/search", "<html>")
    chat = await surfer()
    error = await chat.search()

    assert error.startswith("Error: No search engine could be used.")
    for reason in ("search.formats", "rate limit", "not the JSON", "turned the request down"):
        assert reason in error
    assert [entry["verdict"] for entry in await chat.trail()] == ["failed"] * 4
