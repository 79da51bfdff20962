"""A model's Markdown, drawn plainly, and cut into blocks as it arrives."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax

from hostler.cli.text import clean

# With HTML on, rich would drop whatever looks like a tag, such as the T in List<T>.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        syntax = Syntax(code, self.lexer_name, theme="ansi_dark", word_wrap=True)
        yield Padding(syntax, (0, 0, 0, 2))


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class Prose(Markdown):
    elements = Markdown.elements | {"fence": _Code, "code_block": _Code, "heading_open": _Heading}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(clean(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            # Parsing turns entities and escapes back into characters.
            token.content = clean(token.content)
            if token.type == "softbreak":  # models mean their line breaks
                token.type = "hardbreak"


def finished_length(text: str) -> int:
    """How much of a growing text is whole blocks, which no later text can change."""
    lines = text.split("\n")[:-1]
    tokens = _PARSER.parse("\n".join(lines).replace("\r", " "))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    return sum(len(line) + 1 for line in lines[: starts[-1]]) if starts else 0
