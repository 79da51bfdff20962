"""The variables that give models without a card."""

import os

from hostler.settings import Settings

ModelKeys = dict[str, dict[str, str]]  # by provider: a key never goes to another's address

PROVIDERS = ("ANTHROPIC", "OPENAI")


def model_keys(settings: Settings) -> ModelKeys:
    """Leaves out those that point an SDK at Hostler itself, which is no model provider."""
    found = {}
    for provider in PROVIDERS:
        names = (f"{provider}_API_KEY", f"{provider}_BASE_URL")
        variables = {name: value for name in names if (value := os.environ.get(name))}
        key = variables.get(names[0], "")
        if variables and not key.startswith("hsk_") and key != settings.api_key:
            found[provider] = variables
    return found


def as_environment(keys: ModelKeys) -> dict[str, str]:
    return {name: value for variables in keys.values() for name, value in variables.items()}
