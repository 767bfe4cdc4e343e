"""The reads behind a search."""

from collections.abc import AsyncIterator, Iterable, Sequence

import msgspec

from crawler.model.frontier import Url
from crawler.model.pages import PageFacts
from crawler.store.database import Database, Within
from crawler.store.rows import URLS, past, site_condition, site_parts

_FEW_URLS = 20_000
_FEW_HOSTS = 100


class Listing(msgspec.Struct, array_like=True, gc=False):
    """A stored page without its bulk."""

    url: Url
    facts: PageFacts


_decode_listings = msgspec.json.Decoder(list[Listing], strict=False).decode


async def listings(db: Database, ids: Iterable[int]) -> dict[int, Listing]:
    found = await _listings(db, "id bigint", ids, "urls.id = batch.id")
    return {listing.url.id: listing for listing in found}


async def listings_at(db: Database, urls: Iterable[str]) -> dict[str, Listing]:
    found = await _listings(db, "url text", urls, "urls.url = batch.url")
    return {listing.url.url: listing for listing in found}


async def _listings(db: Database, column: str, keys: Iterable[object], joined_on: str) -> list[Listing]:
    parts = await db.bulk(
        column,
        [(key,) for key in keys],
        f"""SELECT {db.json_aggregate}({db.json_array}({URLS.column(db)}, json(facts)))
        FROM batch JOIN urls ON {joined_on} JOIN pages ON pages.id = urls.id""",
    )
    return [listing for (part,) in parts if part for listing in _decode_listings(part)]


async def contents(db: Database, ids: Sequence[int]) -> AsyncIterator[dict[int, bytes]]:
    """The packed contents of those pages that are still stored, in order, a few at a time."""
    for start in range(0, len(ids), 16):
        part = ids[start : start + 16]
        sql = "SELECT id, content FROM batch JOIN contents USING (id)"
        found = {row[0]: row[1] for row in await db.bulk("id bigint", [(id,) for id in part], sql)}
        yield {id: found[id] for id in part if id in found}


async def extent(db: Database) -> tuple[int, int]:
    """How many pages are indexed, and the highest id among the stored ones."""
    ((pages, last),) = await db.fetch(
        "SELECT (SELECT sum(n) FROM totals WHERE state = 'indexed'), (SELECT max(id) FROM pages)"
    )
    return int(pages or 0), last or 0


async def on_sites(db: Database, wanted: Sequence[Sequence[str]], unwanted: Sequence[str]) -> Within:
    """The pages that are on some site of each list in `wanted`, and on none of the `unwanted`."""
    parts, parameters = [], list[object]()
    for prefix, sites in (*(("", sites) for sites in wanted), ("NOT ", unwanted)):
        if conditions := list(map(site_condition, sites)):
            parts.append(f"{prefix}({' OR '.join(sql for sql, _ in conditions)})")
            parameters += (each for _, some in conditions for each in some)
    within = Within(" AND ".join(parts), tuple(parameters))
    return await _narrowed(db, within, wanted[0][0]) if wanted and len(wanted[0]) == 1 else within


async def _narrowed(db: Database, within: Within, site: str) -> Within:
    """Looking a match up among a site's ids or hosts is several times quicker than reading its URL."""
    host, starts = site_parts(site)
    on_host, parameters = site_condition(host)
    start = starts[0][:-1] if len(starts) > 1 else starts[0] or "/"
    ((hosts, ids),) = await db.fetch(
        f"""WITH sites AS (SELECT origin AS site, host AS name FROM origins urls WHERE {on_host})
        SELECT (SELECT {db.json_aggregate}(name) FROM sites), {db.json_aggregate}(id) FROM (
            SELECT id FROM sites CROSS JOIN urls WHERE url >= site || ? AND url < site || ?
            LIMIT {_FEW_URLS + 1}) found""",
        *(*parameters, start, past(start)),
    )
    hosts, ids = msgspec.json.decode(hosts or "[]"), msgspec.json.decode(ids or "[]")
    return within._replace(ids=ids if len(ids) <= _FEW_URLS else None, hosts=hosts if len(hosts) <= _FEW_HOSTS else ())
