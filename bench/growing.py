"""Adds pages to a finished crawl without fetching them, since serving and parsing a million would take too long."""

import random
from collections.abc import Iterator

from bench import prose
from bench.trial import progress
from crawler.content import pack, unpack
from crawler.index_entries import index_entry
from crawler.model.frontier import StoredPage
from crawler.model.pages import Content, PageFacts
from crawler.store.database import Database
from crawler.store.queries import reads, writes
from crawler.store.records import NewPage
from crawler.store.rows import URLS

SITES = 100
_PASSAGES = 3
_PASSAGE_CHARACTERS = 1000
_PAGES_A_COMMIT = 500
_INSERT_URLS = """
    INSERT INTO urls (url, origin, host, state, reason, role, via, depth, suspect, status, history)
    SELECT 'https://' || host || path, 'https://' || host, host, 'indexed', ?, 'page', 'link', 1, 0, 200, '{}'
    FROM batch"""


def host_of(number: int) -> str:
    return f"site{number % SITES}.bench.test"


async def grow(db: Database, pages: int) -> None:
    """Each new page has passages of three crawled ones, with a title from the first, and a few made-up words."""
    crawled = [page async for part in reads.scan_page_parts(db, "searchable = 1") for page in part]
    texts = [lines for page in crawled if len(lines := unpack(page.content).text.split("\n")) > 10]
    chance = random.Random(0)

    async def add(numbers: range) -> None:
        await db.lock()
        ((last,),) = await db.fetch("SELECT max(id) FROM urls")
        places = [(host_of(number), f"/pages/{number}.html") for number in numbers]
        await db.bulk("host text, path text", places, _INSERT_URLS, crawled[0].url.reason)
        await db.bulk(
            "host text",
            [(host,) for host in {host for host, _ in places}],
            "INSERT INTO origins (origin, host, robots_host) SELECT 'https://' || host, host, host FROM batch "
            "WHERE TRUE ON CONFLICT DO NOTHING",
        )
        new = []
        for url in await URLS.select(db, "FROM urls WHERE id > ?", last):
            facts, content = _made_up(chance, texts)
            new.append(NewPage(StoredPage(url, facts, pack(content)), index_entry(facts, content)))
        await writes.insert_pages(db, new)

    for first in range(len(crawled), pages, _PAGES_A_COMMIT):
        progress(f"adding pages: {first:,} of {pages:,}")
        numbers = range(first, min(first + _PAGES_A_COMMIT, pages))
        await db.transact(lambda: add(numbers))  # noqa: B023
    progress("")


def _made_up(chance: random.Random, texts: list[list[str]]) -> tuple[PageFacts, Content]:
    passages = [list(_passage(chance, lines)) for lines in chance.sample(texts, _PASSAGES)]
    title = " ".join(chance.choice(passages[0]).split()[:6])
    text = "\n".join([title, *(line for passage in passages for line in passage), prose.words(chance, 10)])
    return PageFacts("text/html", title, language="en", text_digest=chance.randbytes(16).hex()), Content(text=text)


def _passage(chance: random.Random, lines: list[str]) -> Iterator[str]:
    number, room = chance.randrange(len(lines)), _PASSAGE_CHARACTERS
    while room > 0:
        yield (line := lines[number % len(lines)][:_PASSAGE_CHARACTERS])
        number, room = number + 1, room - len(line) - 1
