"""The GPU benchmarks. benchmarks/gpu/run.py measures them, as it also runs without backforth."""

import csv
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from inputs import LANGUAGES, read_europarl, write_pairs
from timing import MARIAN

from backforth.engines.devices import get_visible_gpus

# Each of these gives one row; gpu-train also gives gpu-train-big.
NAMES = ["gpu-train", "gpu-sample", "gpu-beam"]
SCRIPT = Path(__file__).parents[1] / "gpu/run.py"


def measure_rows(directory: Path, data: Path, names: list[str]) -> Iterator[dict[str, object]]:
    if not names:
        return
    if not get_visible_gpus():
        print(f"Skipping {', '.join(names)}: there is no GPU.", flush=True)
        return
    stem, table = directory / "gpu-bitext", directory / "gpu/gpu.tsv"
    write_pairs(stem, read_europarl(data))
    files = [f"{stem}.{language}" for language in LANGUAGES]
    flags = ["--marian", shlex.join(MARIAN), "--only", "correctness", *names]
    subprocess.run([sys.executable, SCRIPT, *files, table.parent, *flags], check=True)
    for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t"):
        work = f"transformer-{row['model']}: {row['ours']} {row['unit']}; {row['notes']}"
        yield {name: row[name] for name in ("name", "peer", "ratio")} | {"work": work, "gpus": 1}
