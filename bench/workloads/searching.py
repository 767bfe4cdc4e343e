"""How long a search takes on an open database, small and large."""

import asyncio
import statistics
import time
from dataclasses import replace

from bench import growing, jobs, trial
from bench.options import Options
from bench.postgres import new_database
from bench.report import Report
from crawler.searches.results import search
from crawler.store import connect
from crawler.store.database import Database

_TRIES = 3
_MOST_MS = {100_000: 50, 1_000_000: 300}
QUERIES = {
    "rare words": ["savepoint", "zoneinfo", "pg_dump", "tablespace quota", "coroutine", "collation icu"],
    "common words": ["function", "table", "data type", "the", "return value", "file name list"],
    "questions": [
        "how do I sort a list of dictionaries",
        "what is the difference between a view and a table",
        "why is my query not using an index",
        "how to read a file line by line",
        "change the password of a user",
        "can two processes write to the database at the same time",
    ],
    "phrases": [
        '"primary key"',
        '"context manager"',
        '"of the"',
        '"the of"',
        '"is not null"',
        '"hot standby" lag',
    ],
    "typos": ["transacton", "dictionery", "asyncoi", "foriegn key", "regualr expresion", "creat tabel indx"],
    "filters": [
        "table site:{site}",
        "create a new user site:{site}",
        "savepoint -site:{site}",
        "lock -table",
        'index -"create index"',
        "function -the",
    ],
}


def searching(options: Options) -> Report:
    """Searches of the manuals, alone and among 100,000 pages (--scale 10: a million), on SQLite and PostgreSQL."""
    report, jobs_by_store = Report(), {"SQLite": jobs.manuals(options, 1)}
    if server := options.postgres:
        jobs_by_store["PostgreSQL"] = replace(jobs_by_store["SQLite"], db=new_database(server))
    else:
        report.notes.append("PostgreSQL is not installed, so it is left out.")
    for store, job in jobs_by_store.items():
        crawl = trial.run("ours", job, options)
        crawl.add_to(report, f"on {store}")
        location = job.db if "://" in job.db else str(crawl.folder / job.db)
        asyncio.run(_time_store(store, location, crawl.stored, options.scaled(100_000), report))
    report.notes.append(f"Each search is timed by the clock, as the median of {_TRIES} tries on one connection.")
    return report


async def _time_store(store: str, location: str, crawled: int, pages: int, report: Report) -> None:
    await _time_queries(f"{store}, {crawled:,} pages", location, report)
    if pages > crawled:
        async with connect(location, write=True) as db:
            await growing.grow(db, pages)
            if db.shared:
                await db.fetch("VACUUM ANALYZE")  # as autovacuum would have, in a crawl that took its time
        times = await _time_queries(name := f"{store}, {pages:,} pages", location, report)
        bound = _MOST_MS[min((size for size in _MOST_MS if size >= pages), default=max(_MOST_MS))]
        slowest = max(times, key=times.__getitem__)
        report.at_most(f"ms on {name}: the median query", statistics.median(times.values()), bound)
        report.at_most(f"ms on {name}: the slowest, {slowest}", times[slowest], bound)


async def _time_queries(name: str, location: str, report: Report) -> dict[str, float]:
    async with connect(location) as db:
        ((site,),) = await db.fetch("SELECT host FROM urls WHERE id = (SELECT max(id) FROM pages)")
        typed = {query: query.format(site=site) for some in QUERIES.values() for query in some}
        tries = [{query: await _ms(db, text) for query, text in typed.items()} for _ in range(_TRIES)]
        if fruitless := [text for text in typed.values() if not (await search(db, text)).results]:
            report.notes.append(f"On {name}, these found nothing: {'; '.join(fruitless)}")
    times = {query: statistics.median(each[query] for each in tries) for query in tries[0]}
    ranges = {kind: sorted(map(times.__getitem__, queries)) for kind, queries in QUERIES.items()}
    report.rows.append({"ms on": name} | {kind: f"{ms[0]:.0f}-{ms[-1]:.0f}" for kind, ms in ranges.items()})
    return times


async def _ms(db: Database, query: str) -> float:
    started = time.perf_counter()
    await search(db, query)
    return 1000 * (time.perf_counter() - started)
