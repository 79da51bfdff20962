"""OpenManus's [browser] table, as an agent's `_oma.browser`."""

import msgspec

from hostler.cli.text import Json
from hostler.core.browser import BrowserSettings

# A remote browser rules out the settings of a local one, so it comes first.
_CARRIED = {
    "cdp_url": "cdp_url",
    "chrome_instance_path": "executable",
    "extra_chromium_args": "arguments",
    "max_content_length": "snapshot_chars",
}
_ALREADY_SO = {"headless": True, "disable_security": False}
_REASONS = {
    "headless": "the browser has no window; its screenshots are in the session's events",
    "disable_security": "web security stays on unless `_oma.browser.arguments` turns it off",
    "wss_url": "that is Playwright's own protocol; give the browser's CDP address as cdp_url",
    "proxy": "the browser goes through the gateway, which takes the server's HTTPS_PROXY",
}


def browser_from(values: Json, left: dict[str, str]) -> Json:
    """Takes the keys that it deals with out of `values`."""
    settings: Json = {}
    for key, field in _CARRIED.items():
        if value := values.pop(f"browser.{key}", None):
            try:
                read = msgspec.convert(settings | {field: value}, BrowserSettings, strict=False)
                settings[field] = getattr(read, field)
            except msgspec.ValidationError as error:
                left[f"browser.{key}"] = str(error)
    for path in list(values):
        section, key = [*path.split("."), ""][:2]
        known = section == "browser" and key in _REASONS
        if known and values.pop(path) not in (_ALREADY_SO.get(key), ""):
            left[path] = _REASONS[key]
    return settings
