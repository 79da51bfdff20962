"""The flags of `hostler run` that make its task an outcome."""

from pathlib import Path
from typing import Annotated

import typer

from hostler.cli.text import Json
from hostler.core.content import decode_text
from hostler.core.errors import Invalid
from hostler.core.outcomes import LONGEST, LONGEST_FILE, MOST_ITERATIONS

RubricOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Not done until a grader finds this met.")
]
IterationsOption = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=MOST_ITERATIONS, help="Grade this often. Default: 3."),
]
GraderOption = Annotated[str | None, typer.Option(metavar="MODEL", help="Default: the agent's.")]


def grading(file: Path | None, max_iterations: int | None, model: str | None) -> Json | None:
    """The input that defines the outcome, without its description."""
    if file is None:
        if max_iterations or model:
            raise typer.BadParameter("--max-iterations and --grader-model need --rubric.")
        return None
    try:
        with file.open("rb") as opened:
            data = opened.read(LONGEST_FILE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read the rubric {file}: {error.strerror}.") from None
    rubric = decode_text(data) if len(data) <= LONGEST_FILE else None
    if not (rubric and rubric.strip() and len(rubric) <= LONGEST):
        raise Invalid(f"{file} must be 1 to {LONGEST:,} characters of text, in UTF-8 or UTF-16.")
    fields = {"rubric": rubric, "max_iterations": max_iterations, "model": model}
    return {"type": "define_outcome", **fields}
