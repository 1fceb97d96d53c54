"""Each public function through SQL, Python and the command line, on three sizes, beside a peer."""

import argparse
import sys

from benchmarks.every_path.calls import ANALYSES, ERRANDS
from benchmarks.every_path.study import Study
from benchmarks.every_path.ways import WAYS, time_call
from benchmarks.harness import Bench

SHAPES = {"tiny": (50, 12), "usual": (9_000, 72), "tenfold": (90_000, 72)}


def shape_of(size):
    return SHAPES.get(size) or tuple(map(int, size.split("x")))


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", help="by default all")
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=shape_of,
        default=list(SHAPES.values()),
        help=f"{', '.join(SHAPES)}, or genes and samples as in 5000x400",
    )
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    options = parser.parse_args()
    if unknown := set(options.functions) - {call.function for call in ANALYSES + ERRANDS}:
        parser.error(f"unknown function {unknown.pop()}")
    return options


def measure(bench, shape, calls, ways):
    """For each call, the seconds of each way."""
    with Study(bench, shape) as study:
        times = [{way: time_call(study, call, way) for way in ways} for call in calls]
    bench.clean()
    return times


def milliseconds(took):
    return "–" if took is None else figure(1000 * took)


def figure(value):
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}" if value >= 0.01 else "<0.01"


def ratio(times, over):
    return f"{figure(times / over)}×" if times and over else "–"


def print_row(label, peer, by_size):
    cells = [" / ".join(map(milliseconds, times.values())) for times in by_size]
    speedups = ", ".join(ratio(times.get("peer"), times.get("python")) for times in by_size[-2:])
    growth = ratio(by_size[-1].get("sql"), by_size[-2].get("sql")) if len(by_size) > 1 else "–"
    print("|", " | ".join([label, peer or "none", *cells, speedups if peer else "", growth]), "|")


def slowest(rows):
    return {way: max(filter(None, (row[way] for row in rows)), default=None) for way in rows[0]}


def main():
    options, bench = parse_options(), Bench()
    if untimed := bench.db._session.signatures.keys() - {c.function for c in ANALYSES + ERRANDS}:
        sys.exit(f"calls.py has no call of {', '.join(sorted(untimed))}")
    analyses, errands = (
        [call for call in calls if call.function in options.functions or not options.functions]
        for calls in (ANALYSES, ERRANDS)
    )
    calls = analyses + errands
    # This round only has both connections and this process import their code.
    measure(bench, SHAPES["tiny"], calls, [way for way in options.ways if way != "cli"])
    by_size = [measure(bench, shape, calls, options.ways) for shape in options.sizes]

    sizes = " | ".join("{:,} × {:,}".format(*shape) for shape in options.sizes)
    print(
        f"Milliseconds: {' / '.join(options.ways)}. Speed-up: of Python, at the last two sizes.\n"
    )
    print(f"| Function | Peer | {sizes} | Speed-up | Growth |\n{'|---' * (len(by_size) + 4)}|")
    listed = calls if options.functions else analyses
    for number, call in enumerate(listed):
        label = f"`{call.function}`{', ' * bool(call.note)}{call.note}"
        print_row(label, call.peer and call.peer[0], [times[number] for times in by_size])
    if not options.functions:
        rest = [slowest(times[len(listed) :]) for times in by_size]
        print_row(f"The slowest of the other {len(errands)}", None, rest)


main()
