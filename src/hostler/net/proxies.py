"""The upstream proxy that the server's own environment names."""

from urllib.request import (  # type: ignore[attr-defined]
    getproxies_environment,
    proxy_bypass_environment,
)

NOT_HTTP = "The proxy variables must name an http or https proxy."


class Proxies:
    """HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, as they were when it was made."""

    def __init__(self) -> None:
        self._urls = getproxies_environment()

    def __bool__(self) -> bool:
        return bool(self._urls)

    def choose(self, scheme: str, host: str, port: int) -> str | None:
        proxy = self._urls.get(scheme) or self._urls.get("all")
        if not proxy or proxy_bypass_environment(f"{host}:{port}", self._urls):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"
