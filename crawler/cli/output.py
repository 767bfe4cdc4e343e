"""What every command shares: common options, and ways to print crawled text safely."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import click

from crawler.messages.text import DEFAULT_DB
from crawler.safe_text import printable, to_ascii_json

INTERRUPTED = 130  # the exit status after Ctrl-C


def option(name: str, metavar: str, help: str, *parameter: str, **settings: Any) -> Callable[[Any], Any]:
    """One that takes a value."""
    return click.option(name, *parameter, metavar=metavar, help=help, show_default=True, **settings)


db_option = option("--db", "FILE", "The crawl: a SQLite file or a postgresql:// URL.", default=DEFAULT_DB)
site_option = option("--site", "HOST[/PATH]", "Only this host and its subdomains, or a path on them.")
field_option = option(
    "--field", "NAME=SELECTOR[@ATTRIBUTE]", "A value to read from each page. Repeatable.", multiple=True
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def say(message: str = "") -> None:
    """Prints a message on stderr. The command carries on if the terminal has closed."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


def print_lines(lines: Iterable[str]) -> None:
    """Prints each as one line, even if it quotes text with line breaks."""
    print_text(printable("".join(line.replace("\n", " ").rstrip() + "\n" for line in lines)))


def print_text(text: str) -> None:
    """For text that is safe already. The flush lets click end quietly on a closed pipe."""
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()


def print_json(records: Iterable[object]) -> None:
    print_text("".join(f"{to_ascii_json(record)}\n" for record in records))


class PageProgress:
    """Shows how many pages have been read: in one live line on a terminal, and now and then in a log."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._is_live = sys.stderr.isatty()
        self._interval_s = 0.2 if self._is_live else 15.0
        self._next_at = float("inf") if quiet else time.monotonic() + self._interval_s
        self._is_shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            self._replace_line("")

    def __call__(self, done: int, total: int) -> None:
        if (now := time.monotonic()) >= self._next_at:
            self._next_at = now + self._interval_s
            (self._replace_line if self._is_live else say)(f"Read {done:,} of {total:,} pages")

    def _replace_line(self, text: str) -> None:
        self._is_shown = True
        with suppress(OSError):
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
