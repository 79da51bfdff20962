"""Settings of the web tools."""

from hostler.core.content import Strict


class WebSettings(Strict, omit_defaults=True):
    allowed_domains: list[str] | None = None
    blocked_domains: list[str] | None = None
