"""Commands to suggest, spelled so that they work when pasted."""

import shlex
from pathlib import Path

from hostler.cli.text import program
from hostler.settings import default_data_dir


class Hints:
    def __init__(self, place: Path | str) -> None:
        """`place` is a data directory or a server's URL."""
        self.flags = ["--data-dir" if isinstance(place, Path) else "--server", str(place)]

    def command(self, words: str) -> str:
        if self.flags[1] == str(default_data_dir().expanduser()):
            return f"{program()} {words}"
        return f"{program()} {words} {shlex.join(self.flags)}"

    def unused_keys(self, providers: list[str]) -> str:
        names = " and ".join(f"{name}_*" for name in providers)
        return (
            "`hostler serve` owns this data directory and uses only its own model keys, "
            f"so your {names} variables are ignored."
        )

    def no_such_model(self, name: str, background: bool) -> str:
        provider = "anthropic" if name.lower().startswith("claude") else "openai"
        variable = f"{provider.upper()}_API_KEY"
        if background:
            start = f"There is no model {name!r}. Export {variable} and try again."
        else:
            start = f"The server has no model {name!r}. Restart it with {variable} set."
        add = self.command(f"models add {shlex.quote(name)} --provider {provider}")
        return f"{start}\nOr add it, with a key that is asked for and stored encrypted:\n  {add}"

    def no_model(self, background: bool, *, tour: bool = True) -> str:
        """A background engine takes the keys of each command. A server keeps its own."""
        keys = "ANTHROPIC_API_KEY or OPENAI_API_KEY"
        step = f"Export {keys} and try again" if background else f"Restart the server with {keys}"
        lines = [
            f"Agents need a model. {step}.",
            "Or add a model, with a key that is asked for and stored encrypted:",
            "  " + self.command("models add claude-sonnet-5-6 --provider anthropic"),
            "Or start Ollama or LM Studio, and let Hostler find its models:",
            "  " + self.command("models discover"),
        ]
        if tour:
            lines.append("With no key at all, take the tour: a scripted model in a real sandbox.")
            lines.append("  " + self.command("tour"))
        return "\n".join(lines)
