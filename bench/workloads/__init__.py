"""Each workload is a function from the options to a report. Its docstring is its line in --list."""

from collections.abc import Callable

from bench.options import Options
from bench.report import Report
from bench.workloads.commands import startup
from bench.workloads.features import cjk, pdfs, postgres, reading, rendering, scraping
from bench.workloads.frontier import frontier
from bench.workloads.large import large
from bench.workloads.mixed import mixed
from bench.workloads.races import manuals, one_host, real, wide
from bench.workloads.robots import robots
from bench.workloads.searching import searching

WORKLOADS: dict[str, Callable[[Options], Report]] = {
    workload.__name__.replace("_", "-"): workload
    for workload in (
        *(real, manuals, wide, one_host, mixed, frontier, large, robots, startup),
        *(reading, searching, scraping, pdfs, cjk, rendering, postgres),
    )
}
WITH_PEERS = {"manuals", "wide", "real", "one-host", "robots"}
