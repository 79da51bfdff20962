"""The bottom of the terminal: a live area, a line to type on and a footer. The rest scrolls."""

import sys
from collections.abc import Callable
from typing import TextIO

from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.data_structures import Size
from prompt_toolkit.filters import Condition
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import RenderableType

from hostler.cli.watch.blocks import draw, new_console

Part = Callable[[], list[RenderableType]]
FRAME_SECONDS = 0.04
_RESERVED_ROWS = 6


class Screen:
    def __init__(
        self,
        keyboard: TextIO,
        live: Part,
        footer: Part,
        on_line: Callable[[str], object],
        keys: dict[str, Callable[[], object]],
    ) -> None:
        self.console = new_console(stderr=True)
        self.buffer = Buffer(multiline=False, accept_handler=lambda b: on_line(b.text) is False)
        self._unprinted: list[str] = []
        bindings = KeyBindings()
        for key, action in keys.items():
            bindings.add(key)(_handler(action))
        bindings.add("escape", "enter")(lambda _: self.buffer.insert_text("\n"))
        bindings.add("c-z")(lambda _: self.app.suspend_to_background())
        typing = Window(
            BufferControl(self.buffer),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda *at: "  " if any(at) else [("bold ansicyan", "› ")],
        )
        self.app: Application[None] = Application(
            Layout(HSplit([self._window(live, "\n"), typing, self._window(footer, "")])),
            key_bindings=bindings,
            input=create_input(keyboard),
            output=Vt100_Output(sys.stderr, self._size, enable_cpr=False),
            erase_when_done=True,
            min_redraw_interval=FRAME_SECONDS,
            before_render=lambda _: self.flush(),
        )

    def print(self, *blocks: RenderableType) -> None:
        """They go out with the next frame, so that the live area does not flicker."""
        for block in blocks:
            self._unprinted += [*draw(self.console, block), ""]
        self.app.invalidate()

    def flush(self) -> None:
        if self._unprinted:
            if self.app.is_running:
                self.app.renderer.erase()
            print(*self._unprinted, sep="\n", file=sys.stderr, flush=True)
            self._unprinted.clear()

    @property
    def room(self) -> int:
        """The rows above the prompt."""
        return max(self.console.height - _RESERVED_ROWS, 2)

    def _size(self) -> Size:
        return Size(self.console.height, self.console.width)

    def _window(self, part: Part, gap: str) -> ConditionalContainer:
        def text() -> ANSI:
            lines = "\n\n".join("\n".join(draw(self.console, block)) for block in part()) + gap
            return ANSI("\n".join(lines.split("\n")[-self.room :]))

        window = Window(FormattedTextControl(text), dont_extend_height=True)
        return ConditionalContainer(window, Condition(lambda: bool(part())))


def _handler(action: Callable[[], object]) -> Callable[[KeyPressEvent], None]:
    def handle(_: KeyPressEvent) -> None:
        action()

    return handle
