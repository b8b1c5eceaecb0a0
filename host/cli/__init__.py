"""The command line. Each command imports what it needs when it runs, to keep start-up short."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import IO, Any

import click

from unfading.rtl.errors import UnfadingError

from ..errors import LearningWarning

#: Each is a function of the same name in a module of the same name.
COMMANDS = (
    "train",
    "learn",
    "predict",
    "profile",
    "report",
    "sweep",
    "reproduce",
    "emulate",
    "build",
    "flash",
    "selftest",
    "export",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".{cmd_name}", __name__), cmd_name)
        return command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with redirect_stdout(sys.stdout and _Output(sys.stdout)):  # It is None if it was closed.
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _shown_warnings(), _shown_imports():
                return super().invoke(ctx)
        except UnfadingError as error:
            raise click.ClickException(_for_terminal(str(error))) from error
        finally:
            click.echo(nl=False)  # Flush while a failure can still be reported.


class _Output:
    """Standard output, on which a failure to write is an error like any other."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Output(found) if name == "buffer" else found  # Click uses it in an ASCII locale.

    def write(self, text: str | bytes) -> int:
        try:
            return self._stream.write(text)
        except OSError as error:
            raise self._give_up(error) from error

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            raise self._give_up(error) from error

    def _give_up(self, error: OSError) -> click.ClickException:
        # Python would try what is buffered again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        return click.ClickException(f"Cannot write to standard output: {error.strerror}.")


@contextmanager
def _shown_warnings() -> Iterator[None]:
    """Shows each warning once, at the end and without a line of source."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LearningWarning)
        try:
            yield
        finally:
            for message in dict.fromkeys(str(each.message) for each in caught):
                click.secho(f"Warning: {_for_terminal(message)}", fg="yellow", err=True)


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from ..files import printable

        click.echo(printable(record.getMessage()))


@contextmanager
def _shown_imports() -> Iterator[None]:
    """Shows what becomes of a network from an ONNX file, before it learns."""
    log, handler = logging.getLogger("unfading.host.networks.announcing"), _Echo()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def _for_terminal(message: str) -> str:
    """A message may quote a user's files, and those may hold escape codes."""
    from ..files import printable

    return "\n".join(map(printable, message.split("\n")))


@click.group(cls=_Commands)
@click.version_option(package_name="unfading")
def main() -> None:
    """Continual learning on FPGAs."""
