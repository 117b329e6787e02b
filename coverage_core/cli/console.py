"""Results go to standard output; progress and warnings go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from coverage_core.files import write_whole
from coverage_core.language import tr
from coverage_core.outputs.escaping import terminal_text
from coverage_core.outputs.overwriting import protect_inputs as protect_inputs


def say(*lines: str) -> None:
    """Print results to standard output."""
    for line in lines:
        print(terminal_text(line.removesuffix("\n")))


def warn(*lines: str) -> None:
    """Print messages to standard error."""
    for line in lines:
        print(terminal_text(line), file=sys.stderr)


def deliver(content: bytes, output: Path | None) -> None:
    """Write a rendered result to a file, or else to standard output."""
    if output:
        write_whole(output, content)
        if output.is_file():
            warn(tr("Wrote {file}", file=output))
    elif sys.stdout.isatty():
        say(content.decode("utf-8-sig").replace("\r\n", "\n"))
    else:
        is_workbook = content.startswith(b"PK\3\4")
        sys.stdout.flush()  # a CI log or a pager obeys escape codes too
        sys.stdout.buffer.write(content if is_workbook else content.replace(b"\x1b", rb"\x1b"))
        sys.stdout.buffer.flush()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """Give a function that shows what is being done and how far it is, or None off a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda what, done, total: bar.update(
            task, description=terminal_text(what)[-50:], completed=done, total=total
        )
