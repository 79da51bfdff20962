"""The three kinds of address that a preview has."""

from urllib.parse import SplitResult, urlsplit

from hostler.runtime.previews import name_for

PATH_START = "/v1/oma/preview/"
ENTRANCE = "/.hostler/enter"  # trades the token for a cookie, under `preview_url`
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def is_loopback(url: SplitResult) -> bool:
    return url.hostname in _LOOPBACK


def urls_for(token: str, origin: str, base: SplitResult | None) -> tuple[str, str]:
    """The best URL for a browser that reaches the server at `origin`, and the path form."""
    path_url, name, own = f"{origin}{PATH_START}{token}/", name_for(token), urlsplit(origin)
    if base:
        return f"{base.scheme}://{name}.{base.netloc}{ENTRANCE}?token={token}", path_url
    if is_loopback(own) and own.scheme == "http":
        # Right under `localhost`, which browsers treat as they do `com`: no cookie spans it.
        port = own.netloc.rpartition("]")[2].partition(":")[2]
        return f"http://{name}.localhost:{port or 80}/", path_url
    return path_url, path_url
