"""Reads the command line and installs the peers, while there is still a network to install them from."""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from bench import BenchError, postgres, sandbox
from bench.options import Options
from bench.workloads import WITH_PEERS, WORKLOADS

ROOT = Path(__file__).resolve().parent.parent
CRAWLERS = ["ours", "api", "scrapy", "crawlee", "wget2"]
DOCUMENTS = "/usr/share/doc"
PEER_PACKAGES = ["scrapy==2.20.*", "crawlee[parsel]==1.11.*", "uvloop"]


def positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0.")


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder.")
    return Path(text).absolute()


def manual_folder(text: str) -> Path:
    if not ((folder := existing_folder(text)) / "index.html").is_file():
        raise argparse.ArgumentTypeError(f"there is no index.html in {text}.")
    return folder


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures the crawler beside its peers, in a network namespace that has only loopback.",
        epilog="Example: scripts/bench manuals wide --crawlers ours,scrapy. "
        "The exit status is 1 if a run of ours was incomplete or impolite; a missed target does not change it.",
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="names from --list, or all")
    add("--list", action="store_true", help="describe the workloads")
    add("--crawlers", default=",".join(CRAWLERS), metavar="NAMES", help="default: %(default)s; ours always runs")
    add("--scale", type=positive, default=1.0, metavar="X", help="multiplies each workload's size; default: 1")
    add("--root", type=manual_folder, action="append", default=[], metavar="DIR", help="a manual; repeatable")
    add("--pages", type=existing_folder, metavar="DIR", help="saved pages: .html or .html.gz files, in any subfolders")
    add("--pdfs", type=existing_folder, metavar="DIR", help=f".pdf or .pdf.gz files; default: those in {DOCUMENTS}")
    add("--limit", type=positive, default=600.0, metavar="S", help="stop any one run after S seconds; default: 600")
    add("--peer-python", metavar="PATH", help="a Python that has Scrapy and Crawlee; default: install them")
    add("--folder", type=Path, default=ROOT / "build", metavar="DIR", help="where crawls are stored; default: build/")
    add("--keep", action="store_true", help="keep the databases and logs")
    arguments = parser.parse_args()
    arguments.crawlers = arguments.crawlers.split(",")
    for given, known in (arguments.workloads, [*WORKLOADS, "all"]), (arguments.crawlers, CRAWLERS):
        if unknown := set(given).difference(known):
            parser.error(f"there is no {min(unknown)!r}. Choose from {', '.join(known)}.")
    if "real" in arguments.workloads and not arguments.pages:
        parser.error("real needs --pages DIR, a folder of saved .html files.")
    if arguments.folder.exists() and not arguments.folder.is_dir():
        parser.error(f"argument --folder: {arguments.folder} is not a folder.")
    return arguments


def find_peers(given: str | None) -> str:
    if given:
        if not (python := shutil.which(given)):
            raise BenchError(f"{given} is not a program. Give --peer-python the path of a Python.")
        return str(Path(python).absolute())
    home = ROOT / ".venv/peers"
    python, stamp = str(home / "bin/python"), home / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != PEER_PACKAGES:
        print(f"Installing the peers into {home} ...", file=sys.stderr)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        for command in [sys.executable, "-m", "venv", "--clear", str(home)], pip + PEER_PACKAGES:
            if subprocess.run(command).returncode:
                raise BenchError("The peers could not be installed. Use --peer-python, or --crawlers ours.")
        stamp.write_text(" ".join(PEER_PACKAGES))
    return python


def main() -> int:
    given = parse_arguments()
    if given.list or not given.workloads:
        for name, workload in WORKLOADS.items():
            print(f"{name:11}{workload.__doc__}")
        return 0
    sandbox.check()
    names = list(WORKLOADS) if "all" in given.workloads else given.workloads
    if "real" in names and not given.pages:
        print("There is no --pages, so real is left out.", file=sys.stderr)
        names.remove("real")
    wanted = {"ours", *given.crawlers} if WITH_PEERS.intersection(names) else {"ours"}
    if "wget2" in wanted and not shutil.which("wget2"):
        print("wget2 is not installed, so it is left out.", file=sys.stderr)
        wanted.remove("wget2")
    python = find_peers(given.peer_python) if wanted & {"scrapy", "crawlee"} else ""
    given.folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix="bench-", dir=given.folder.absolute())
        if not given.keep:
            stack.callback(shutil.rmtree, folder)
        options = Options(
            workloads=names,
            crawlers=[name for name in CRAWLERS if name in wanted],
            peer_python=python,
            roots=list(map(str, given.root)),
            pages=given.pages and str(given.pages),
            pdfs=str(given.pdfs or DOCUMENTS),
            scale=given.scale,
            limit_s=given.limit,
            folder=folder,
            keep=given.keep,
        )
        if {"postgres", "searching"} & set(names) and (programs := postgres.find_programs()):
            options.postgres = stack.enter_context(postgres.running(programs))
        return sandbox.run(options)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
