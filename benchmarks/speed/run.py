"""Time backforth and a peer in turn on the same work, and write results/benchmarks.tsv.

Usage: python benchmarks/speed/run.py DATA [NAME ...]. docs/performance.md describes DATA.
Rows of benchmarks that are not named stay as they are.
"""

import csv
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import decoding
import gpu_rows
import pretrained
import text_work
import training
from timing import CORES, Benchmark, time_commands

from backforth.engines.devices import get_visible_gpus
from backforth.tables.formats import format_tsv

ROUNDS = 3
DIRECTORY, TABLE = Path("work/bench").absolute(), Path("results/benchmarks.tsv")
BENCHMARKS: dict[str, Callable[[Path, Path], Benchmark]] = {
    "sample": decoding.compare_sampling,
    "beam": decoding.compare_beam_search,
    "sample-float32": partial(decoding.compare_sampling, on_cpu=""),
    "beam-float32": partial(decoding.compare_beam_search, on_cpu=""),
    "ape-data": decoding.compare_ape_data,
    "pretrained": partial(pretrained.compare_t5, peer="transformers"),
    "pretrained-overhead": partial(pretrained.compare_t5, peer="ctranslate2"),
    "clean": text_work.clean,
    "clean-langid": partial(text_work.clean, identify_language=True),
    "score": text_work.score,
    "ranking-overhead": text_work.compare_ranking_overhead,
    "train": training.compare_training,
    "train-overhead": training.compare_training_overhead,
    "cpu-train": training.compare_engines,
    "cpu-train-256": partial(training.compare_engines, embedding=256, hidden=1024),
}
NAMES = [*BENCHMARKS, *gpu_rows.NAMES]
COLUMNS = [
    *("name", "peer", "ratio", "ratio_low", "ratio_high", "seconds", "peer_seconds", "peak_mb"),
    *("peer_peak_mb", "peer_was_stopped", "work", "cores", "gpus"),
    *("cpu_seconds", "peer_cpu_seconds"),
]


def run_benchmark(name: str, benchmark: Benchmark) -> dict[str, object]:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        benchmark.reset()
        ours.append(time_commands(benchmark.ours))
        theirs.append(time_commands(benchmark.theirs, benchmark.timeout_factor * ours[-1].seconds))
        benchmark.check()
        print(f"{name}: {ours[-1].seconds:.1f} s against {theirs[-1].seconds:.1f} s", flush=True)
    ratios = [peer.seconds / own.seconds for own, peer in zip(ours, theirs, strict=True)]
    return {
        "name": name,
        "peer": benchmark.peer,
        "ratio": round(median(ratios), 2),
        "ratio_low": round(min(ratios), 2),
        "ratio_high": round(max(ratios), 2),
        "seconds": round(median(usage.seconds for usage in ours), 1),
        "peer_seconds": round(median(usage.seconds for usage in theirs), 1),
        "peak_mb": round(max(usage.peak_mb for usage in ours)),
        "peer_peak_mb": round(max(usage.peak_mb for usage in theirs)),
        "peer_was_stopped": any(usage.timed_out for usage in theirs),
        "work": benchmark.work,
        "cores": CORES,
        "gpus": len(get_visible_gpus()[:1]),
        "cpu_seconds": round(median(usage.cpu_seconds for usage in ours), 1),
        "peer_cpu_seconds": round(median(usage.cpu_seconds for usage in theirs), 1),
    }


def save_row(row: dict[str, object]) -> None:
    lines = TABLE.read_text().splitlines() if TABLE.exists() else []
    rows = {saved["name"]: saved for saved in [*csv.DictReader(lines, delimiter="\t"), row]}
    ordered = (rows[name] for name in [*NAMES, "gpu-train-big"] if name in rows)
    cells = ([saved.get(column, "") for column in COLUMNS] for saved in ordered)
    TABLE.write_text(format_tsv([COLUMNS, *cells]))


def main(data: Path, names: list[str]) -> None:
    if not (data / "europarl").is_dir():
        sys.exit(f"{data} has no europarl/. docs/performance.md says what DATA must hold.")
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from {', '.join(NAMES)}.")
    for directory in (DIRECTORY, TABLE.parent):
        directory.mkdir(parents=True, exist_ok=True)
    names = names or NAMES
    for name in filter(BENCHMARKS.__contains__, names):
        save_row(run_benchmark(name, BENCHMARKS[name](DIRECTORY, data)))
    for row in gpu_rows.measure_rows(DIRECTORY, data, [n for n in names if n in gpu_rows.NAMES]):
        save_row(row)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
