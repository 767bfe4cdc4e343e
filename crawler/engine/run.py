"""A run from start to end: builds the engine's parts, runs it, tidies the database and sums up."""

import asyncio
import gc
import resource
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from crawler import store
from crawler.config import token_warnings
from crawler.engine import launch
from crawler.engine.background import Interrupted, cancel, in_background, unless
from crawler.engine.commits import Commits
from crawler.engine.context import Clock, CrawlContext, RunCounts
from crawler.engine.discovery import Discovery
from crawler.engine.dispatcher import Dispatcher
from crawler.engine.file_pool import FilePool
from crawler.engine.gate import Gate
from crawler.engine.host_pool import HostPool
from crawler.engine.jobs import JobKind, OtherRequests
from crawler.engine.loop import GRACE_S, Engine
from crawler.engine.matching import Matcher
from crawler.engine.neighbours import Neighbour
from crawler.engine.next_request import PagePlanner, Planner
from crawler.engine.page_pool import PagePool
from crawler.engine.page_response import PageResponses
from crawler.engine.pending_writes import PendingWrites
from crawler.engine.program import Program
from crawler.engine.records import CrawlRequest, Observer, Summary
from crawler.engine.rejudge import Rejudger
from crawler.engine.robots_response import RobotsResponses
from crawler.engine.summary import summarize
from crawler.engine.tdm_response import TdmResponses
from crawler.engine.transitions import Transitions
from crawler.errors import UsageError
from crawler.fetch.dns import Lookup
from crawler.frontier.hosts import ActiveHost
from crawler.frontier.recent import SeenLinks
from crawler.frontier.scheduler import IpLeases, Scheduler
from crawler.frontier.traps import Traps
from crawler.robots.manager import RobotsManager
from crawler.seeds import Seed
from crawler.store.database import Database, ReadersInTheWay
from crawler.store.exchange import Lease, launching
from crawler.store.pause_log import PauseLog
from crawler.store.queries import removal, unread, upkeep
from crawler.store.records import LeaseLost
from crawler.workers.pool import default_workers

if TYPE_CHECKING:
    from crawler.engine.rendering import PageRendering

__all__ = ["Interrupted", "run"]

_ALLOCATIONS_PER_COLLECTION = 50_000  # a crawl makes many objects and few cycles
_HUGE_COMMIT_PATIENCE_S = 2.0
_RATE_HISTORY_S = 7 * 86400
_STORE_PATIENCE_S = 3.0  # after an interruption, with a database that may be down


async def run(request: CrawlRequest, observer: Observer, stop: asyncio.Event, lookup: Lookup | None = None) -> Summary:
    """Crawls until the work runs out, a limit is reached or `stop` is set. `lookup` stands in for the system's DNS."""
    seeds = await unless(stop, _checked_seeds(request))
    async with AsyncExitStack() as stack:
        opening = stack.enter_async_context(store.connect(request.db, write=True, notify=observer.notice))
        db = await unless(stop, opening)  # upgrading an old crawl may take minutes
        clock = Clock(await db.now())
        plan = await unless(stop, _prepare(db, request, seeds, clock.now()))
        observer.started(plan.start)
        for warning in token_warnings(plan.profile):
            observer.notice(warning)
        if isinstance(observer, Program):
            observer.committed(await unless(stop, unread.pages(db)))
        counts = RunCounts(clock.now())
        stopped_by = await _crawl(db, plan, clock, counts, observer, stop, lookup)
        if stopped_by != "interrupt":
            finishing = upkeep.finish_run(db, plan.settings.run, work_ran_out=stopped_by is None)
            await unless(stop, finishing, _STORE_PATIENCE_S)
            with suppress(Interrupted):
                await unless(stop, _tidy(db, plan, clock, observer))
        summing_up = summarize(db, plan, counts, clock.now(), stopped_by)
        return await unless(stop, summing_up, _STORE_PATIENCE_S if db.shared else None)


async def _prepare(db: Database, request: CrawlRequest, seeds: Iterator[Seed] | None, now: float) -> launch.Plan:
    async with launching(db):
        return await launch.prepare(db, request, seeds, now)


async def _checked_seeds(request: CrawlRequest) -> Iterator[Seed] | None:
    """Refuses a wrong request before it can leave a new, empty database behind."""
    if request.older_than_s is not None and not request.refresh:
        raise UsageError("--older-than says which pages to refresh. Give --refresh with it.")
    seeds = iter(request.seeds)
    first = await in_background(lambda: next(seeds, None))
    if store.is_temporary(request.db) or not (store.is_postgres(request.db) or Path(request.db).exists()):
        launch.check_browser(launch.choose_profile(request, None)[1])
        if first is None:
            raise launch.nothing_to_crawl(str(request.db))
    return chain([first], seeds) if first else None


async def _crawl(
    db: Database,
    plan: launch.Plan,
    clock: Clock,
    counts: RunCounts,
    observer: Observer,
    stop: asyncio.Event,
    lookup: Lookup | None,
) -> str | None:
    profile = plan.profile
    options = launch.parse_options(profile)
    size, robots = profile.workers or default_workers(), RobotsManager(profile)
    _allow_many_files()
    with _RARE_COLLECTIONS:
        while True:
            lease, seen_links = await unless(stop, Lease.take(db, profile.request_timeout)), SeenLinks()
            context = CrawlContext(
                profile=profile,
                clock=clock,
                robots=robots,
                matcher=Matcher(robots),
                writes=PendingWrites(seen_links, await PauseLog.recover(db)),
                settings=plan.settings,
                parse_options=options,
                scope=plan.scope,
                traps=Traps(profile.not_a_trap),
                seen_links=seen_links,
                observer=observer,
                counts=counts,
            )
            try:
                async with PagePool(size, options, profile.parse_timeout) as workers:
                    workers.warm_up()
                    async with (
                        aclosing(Gate(context, 2 * size, lookup)) as gate,
                        FilePool(profile) as file_workers,
                        _rendering(db, context, workers) as rendering,
                    ):
                        engine = _build_engine(db, lease, plan, context, gate, workers, file_workers, rendering)
                        return await _drive(engine, stop, db.shared)
            except LeaseLost:
                observer.notice("This crawler fell silent for too long, and others took over its hosts. It joins anew.")
                counts.reserved = 0


def _rendering(
    db: Database, context: CrawlContext, workers: PagePool
) -> "AbstractAsyncContextManager[PageRendering | None]":
    if not context.profile.render_modes:
        return nullcontext()
    from crawler.engine.rendering import PageRendering

    return aclosing(PageRendering(db, context, workers))


def _build_engine(
    db: Database,
    lease: Lease,
    plan: launch.Plan,
    context: CrawlContext,
    gate: Gate,
    workers: PagePool,
    file_workers: FilePool,
    rendering: "PageRendering | None",
) -> Engine:
    counts, max_pages = context.counts, context.profile.max_pages

    def has_room() -> bool:
        is_behind = workers.is_full or context.writes.is_full or context.observer.is_behind()
        return not is_behind and (max_pages is None or counts.fetched + counts.reserved < max_pages)

    def is_over_share(host: ActiveHost) -> bool:
        if rendering and rendering.is_over_share(host):
            return True
        return workers.is_over_share(host.record.name) or context.writes.shares.is_waiting(host.record.name)

    hosts: dict[str, ActiveHost] = {}
    transitions, discovery, others = Transitions(context), Discovery(context), OtherRequests(context.clock.now)
    robots_responses = RobotsResponses(context, others, discovery, file_workers)
    tdm = TdmResponses(context, file_workers, lambda request: dispatcher.fetch(request))
    kinds = {
        JobKind.ROBOTS: robots_responses.start,
        JobKind.TDM: tdm.start,
        JobKind.OTHER: others.start,
        JobKind.PAGE: PageResponses(context, transitions, discovery, workers, rendering).start,
    }
    pages, scheduler = PagePlanner(context, transitions, tdm), Scheduler(context.profile.hosts_per_address)
    planner, ip_leases = Planner(context, others, pages), IpLeases(scheduler, shared=db.shared)
    neighbour = Neighbour("crawl") if isinstance(context.observer, Program) else None
    dispatcher: Dispatcher = Dispatcher(
        context, hosts, planner, kinds, others, gate, scheduler, ip_leases, has_room, is_over_share, neighbour
    )
    if rendering:
        rendering.connect(dispatcher.fetch, hosts)
    rejudger = Rejudger(db, context, transitions)
    host_pool = HostPool(
        context,
        hosts,
        plan.paces,
        dispatcher,
        planner,
        others,
        scheduler,
        ip_leases,
        rejudger,
        robots_responses,
        transitions,
    )
    commits = Commits(db, lease, context, hosts, pages, plan.revisit_before)
    engine = Engine(context, commits, host_pool, dispatcher, gate, discovery, rejudger, workers)
    if context.profile.check_links:
        from crawler.engine.link_checks import LinkChecker

        engine.afterwards = LinkChecker(db, context, dispatcher.fetch).run
    return engine


async def _drive(engine: Engine, stop: asyncio.Event, remote_store: bool) -> str | None:
    running = asyncio.ensure_future(engine.run())
    try:
        with suppress(Interrupted):
            return await unless(stop, asyncio.shield(running))
        engine.interrupt()
        # Neither a database that is down nor a huge page may hold up the exit. What is not committed is fetched again.
        patience_s = GRACE_S + _STORE_PATIENCE_S if remote_store else None
        await asyncio.wait([running], timeout=_HUGE_COMMIT_PATIENCE_S if engine.may_be_slow_to_end else patience_s)
        if not running.done() or isinstance(running.exception(), LeaseLost):
            raise Interrupted
        return running.result()
    finally:
        await cancel(running)


async def _tidy(db: Database, plan: launch.Plan, clock: Clock, observer: Observer) -> None:
    await removal.purge_hidden(db, clock.now(), plan.profile.keep_hidden)
    await upkeep.trim_ticks(db, clock.now() - _RATE_HISTORY_S)
    await db.settle_index()
    try:
        await removal.scrub_if_needed(db)
    except ReadersInTheWay as error:
        observer.notice(str(error))


def _allow_many_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else min(10_000, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _RareCollections:
    """Raises the garbage collector's threshold while any crawl of this process runs, in whichever thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._crawls = 0
        self._before = gc.get_threshold()

    def __enter__(self) -> None:
        with self._lock:
            if not self._crawls:
                self._before = gc.get_threshold()
                gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
            self._crawls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._crawls -= 1
            if not self._crawls:
                gc.set_threshold(*self._before)


_RARE_COLLECTIONS = _RareCollections()
