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

    def no_model(self, background: bool, *, tour: bool = True) -> str:
        """A background engine takes the keys of each command. A server keeps its own."""
        step = "try again" if background else "restart the server"
        lines = [
            f"Agents need a model. Export ANTHROPIC_API_KEY or OPENAI_API_KEY and {step}.",
            "Or add a model, with a key that is asked for and stored encrypted:",
            "  " + self.command("models add claude-sonnet-5-6 --provider anthropic"),
            "Or start Ollama or LM Studio, and let Hostler find its models:",
            "  " + self.command("models discover"),
        ]
        if tour:
            lines.append("With no key at all, take the tour: a scripted model in a real sandbox.")
            lines.append("  " + self.command("tour"))
        return "\n".join(lines)
