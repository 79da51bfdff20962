import pytest

from hostler.api.paths import Paths

TEMPLATES = [
    "/work/{id}",
    "/work/poll",
    "/work/{w}/ack",
    "/cards/{id:path}",
    "/cards/{id:path}/facts",
]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("/work/poll", ("/work/poll", {})),
        ("/work/7", ("/work/{id}", {"id": "7"})),
        ("/work/poll/ack", ("/work/{w}/ack", {"w": "poll"})),
        ("/work/", None),
        ("/work/7/", None),
        ("/cards/a/b/c", ("/cards/{id:path}", {"id": "a/b/c"})),
        ("/cards/a/b/facts", ("/cards/{id:path}/facts", {"id": "a/b"})),
        ("/cards/facts", ("/cards/{id:path}", {"id": "facts"})),
    ],
)
def test_the_most_exact_route_wins(path, found):
    paths = Paths()
    for template in TEMPLATES:
        paths.add(template, template)
    assert paths.find(path.split("/")) == found
