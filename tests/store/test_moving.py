"""`crawler move`, and every command on the crawl that it has moved."""

import asyncio
import gzip
import re
import signal
import time
from unittest.mock import AsyncMock, patch

import pytest

from crawler import store
from crawler.cli import app
from crawler.errors import StoreError, UsageError
from crawler.messages.text import command
from crawler.store import moving
from crawler.store.exchange import Lease
from crawler.store.postgres.database import Postgres
from crawler.store.queries import reads, upkeep
from crawler.store.records import Batch
from crawler.store.sqlite.database import Sqlite
from tests.store.crawls import assert_counts_are_true, begin, demand, found, keep, links
from tests.support.crawls import Crawl
from tests.support.postgres import PASSWORD
from tests.support.web import Reply, moved, page, plain

A = "https://a.test/"
TIMES = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+|\d+\.\d{3,}(?![.:\d])|[\d.]+ s (ago|old)|age_s\W+[\d.]+")


async def move(source, target):
    return await moving.move(source, target, lambda message: None)


@pytest.fixture
async def file(tmp_path):
    """A crawl that was killed while it held a host."""
    async with store.connect(tmp_path / "crawl.db", write=True) as db:
        await keep(await begin(db), {A + "1": ("Owls", "Straße"), A + "2": ""})
        await upkeep.commit(db, links(*(f"{A}queued/{n}" for n in range(5100))))
        await (await Lease.take(db)).exchange(Batch(), demand())
    return tmp_path / "crawl.db"


async def test_every_row_moves_and_the_crawl_goes_on(file, postgres):
    assert await move(file, postgres) == (5102, 2)
    async with store.connect(file) as old, store.connect(postgres, write=True) as new:
        tables = await old.fetch("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'search%'")
        for table in {name for (name,) in tables} - {"hosts"}:
            sql = f"SELECT * FROM {table} ORDER BY 1, 2"
            assert await new.fetch(sql) == await old.fetch(sql), table
        assert await found(new, "owls", "strasse") == ["1"]
        await upkeep.commit(new, links(A + "new"))
        assert (await reads.url(new, A + "new")).id == 5103
        assert [host.crashed for host in (await (await Lease.take(new)).exchange(Batch(), demand())).claimed] == [True]
        await assert_counts_are_true(new)


async def test_a_move_that_is_cut_short_leaves_nothing(file, postgres):
    def cancel_halfway(message):
        if "pages" in message:
            task.cancel()

    task = asyncio.ensure_future(moving.move(file, postgres, cancel_halfway))
    with pytest.raises(asyncio.CancelledError):
        await task
    async with store.connect(postgres) as db:
        assert not await db.fetch("SELECT 1 FROM urls") and not await reads.stored_settings(db)
    assert await move(file, postgres) == (5102, 2)


async def test_refusals(file, postgres, tmp_path):
    with pytest.raises(UsageError, match="from a SQLite file to PostgreSQL"):
        await move(postgres, file)
    with pytest.raises(StoreError, match="no crawl"):
        await move(tmp_path / "missing.db", postgres)
    assert not (tmp_path / "missing.db").exists()
    async with store.connect(file, write=True):
        with pytest.raises(StoreError, match="Another crawl is running"):
            await move(file, postgres)
    await move(file, postgres)
    with pytest.raises(StoreError, match="already holds a crawl"):
        await move(file, postgres)


@pytest.fixture
def signals_restored():
    """`export` ignores these from its end on, which the commands of later tests would inherit."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures("signals_restored")
def test_every_command_says_the_same_on_both_databases(web, crawl, postgres, tmp_path, capfd):
    paths = ["/owls", "/copy", "/old", "/private/den", "/hidden", "/missing", "/broken", "/leaving", "/changing"]
    site = web.site(
        {
            "/robots.txt": plain("User-agent: *\nDisallow: /private\n"),
            "/": page(*paths, "https://elsewhere.test/", body='<a rel="nofollow" href="/shy">shy</a>'),
            "/owls": page("/", title="Owls", text="Barn owls hunt at night in the Große Straße."),
            "/copy": page("/", title="Owls", text="Barn owls hunt at night in the Große Straße."),
            "/old": moved("/owls"),
            "/hidden": page(head='<meta name="robots" content="noindex">'),
            "/broken": Reply(status=403),
            "/leaving": page(title="Foxes", text="Foxes and owls share the night."),
            "/changing": page(text="before"),
        }
    )
    crawl.run(site.url())
    done = crawl.cli("move", postgres)
    assert done.returncode == 0 and "stored pages" in done.stderr and PASSWORD not in done.stderr
    old, new = (str(crawl.write(name, f"User-agent: *\nDisallow: /{name}\n")) for name in ("private", "owls"))
    commands = [
        *(["status", "--sort", order] for order in ("attention", "name", "queued", "indexed", "delay")),
        *(["status", "--json"], ["status", site.address], ["urls", "--json"], ["urls", "--state", "indexed"]),
        *(["why", site.url(path), "--json"] for path in ("/owls", "/old", "/private/den", "/shy", "/unknown")),
        *(["search", words, "--json"] for words in ("owls", '"barn owls" strasse', "night -barn", "after")),
        *(["search", "owls", "--site", site.address], ["search", "link", "--blocked"], ["cached", site.url("/owls")]),
        *(["export", "--format", format] for format in ("jsonl", "csv")),
        ["export", "--format", "jsonl", "--changed", "--site", site.address],
        *(["audit", "--json"], ["robots", new, "--against", old, "--json"]),
    ]
    both = crawl, Crawl(tmp_path / "moved", postgres)

    later = AsyncMock(return_value=time.time() + 100)

    def say(one, *words):
        """The words that a command prints, less its times and the name of its database."""
        with patch.object(Sqlite, "now", later), patch.object(Postgres, "now", later), pytest.raises(SystemExit) as end:
            app([*words, "--db", one.db])
        printed = capfd.readouterr()
        assert PASSWORD not in printed.out + printed.err
        text = printed.out.replace(command("", one.db).removeprefix("crawler "), " --db DB")
        return [end.value.code, *re.split(r"[\s,]+", TIMES.sub("TIME", text))]

    def compare(commands):
        for words in commands:
            assert say(both[1], *words) == say(both[0], *words), words

    compare(commands)
    for number, one in enumerate(both):
        assert say(one, "export", "--format", "markdown", "--out", str(tmp_path / f"{number}"))[0] == 0
        assert say(one, "export", "--format", "warc", "--out", str(tmp_path / f"{number}.warc.gz"))[0] == 0
    files = [{path.name: len(path.read_text()) for path in (tmp_path / name).rglob("*.md")} for name in "01"]
    records = [gzip.decompress((tmp_path / f"{name}.warc.gz").read_bytes()).count(b"WARC-Type") for name in "01"]
    assert files[0] == files[1] != {} and records[0] == records[1] > 0

    site.routes |= {"/changing": page("/added", text="after"), "/added": page(), "/leaving": Reply(status=410)}
    theirs, ours = (one.run(refresh=True, older_than="0s", retry_failed=True) for one in both)
    assert (ours.changes, ours.totals) == (theirs.changes, theirs.totals)
    compare([["forget", site.url("/copy")], *(words for words in commands if words[0] != "status")])
    assert site.url("/changing") in say(both[1], "search", "after")
