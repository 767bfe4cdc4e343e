"""`crawler key`: makes a signing key, and prints what to publish."""

import json
import os
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli.output import option, print_text, say

if TYPE_CHECKING:
    from crawler.config.key_file import SigningKey


@click.command
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    help="The private key. Name two to publish an old one beside a new one.",
)
@option("--signature-agent", "URL", "The site that will publish the directory. Adds the headers that sign it.")
def key(files: tuple[str, ...], signature_agent: str | None) -> None:
    """Make a key to sign requests with, and print its directory.

    A file that exists is only read. The directory is public, and goes to standard output.

    Example: crawler key bot.pem --signature-agent https://example.org > directory.json
    """
    from crawler.config import values
    from crawler.config.key_file import make_key, read_key
    from crawler.fetch import signing

    files = tuple(values.read_table({"FILE": file}, {"FILE": values.key_path}, str)["FILE"] for file in files)
    if signature_agent is not None:
        name = "--signature-agent"
        signature_agent = values.read_table({name: signature_agent}, {name: values.signature_agent}, str)[name]
    # All that exist are read first, so that a wrong one leaves no new file behind.
    keys = {file: read_key(file) for file in files if os.path.lexists(file)}
    for file in dict.fromkeys(files):
        if file not in keys:
            keys[file] = make_key(file)
            say(f"Made a key in {file}, which only you can read. Keep it secret, and keep a backup.")
        elif Path(file).stat().st_mode & 0o077:
            say(f"Warning: other users have access to {file}. Run: chmod 600 {shlex.quote(file)}")
    published = list({each.id: each for each in keys.values()}.values())
    body = signing.directory(published)
    print_text(body.decode())
    say("\n".join(_instructions(published, body, files[-1], signature_agent)))


def _instructions(keys: Sequence["SigningKey"], body: bytes, file: str, signature_agent: str | None) -> Iterator[str]:
    from crawler.fetch import signing

    site, now = signature_agent or "https://<your-site>", time.time()
    yield f"\nPublish that key directory, unchanged, at {signing.directory_url(site)}"
    yield "It must answer with status 200, not a redirect, and these headers:"
    yield f"  Content-Type: {signing.DIRECTORY_TYPE}"
    yield "  Cache-Control: max-age=86400"
    if signature_agent:
        yield from (f"  {name}: {value}" for name, value in signing.directory_headers(keys, body, site, now).items())
        last_day = time.strftime("%Y-%m-%d", time.gmtime(now + signing.DIRECTORY_LIFETIME_S))
        yield f"They expire on {last_day}. Run this command again before then, and replace them."
    else:
        yield f"Cloudflare also needs headers that sign it. For those, run this again with --signature-agent {site}"
    yield "\nThen add to your agent's profile:"
    yield f"  signing_key = {json.dumps(str(Path(file).absolute()), ensure_ascii=False)}"
    yield f'  signature_agent = "{site}"'
