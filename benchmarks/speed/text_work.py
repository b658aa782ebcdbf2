"""Benchmarks of `clean` and `score` against their peers."""

import csv
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from random import Random

import sacrebleu
import yaml
from inputs import read_europarl, read_records, write_many_pairs, write_study
from timing import BACKFORTH, CORES, Benchmark, Command
from uv import find_uv_bin

from backforth.data.test_sets import read_test_set
from backforth.specs.data import Source
from backforth.text.io import count_lines, read_lines, write_lines

PAIRS = 2_000_000
RANKED_SYSTEMS = 30
# Its language filter fails with py3langid 0.4.
OPUSFILTER = ["opusfilter==3.3.1", "py3langid<0.4"]


def _install_opusfilter(directory: Path) -> Path:
    """In an environment of its own. Its parallel jobs fail from Python 3.14 on."""
    uv, environment = find_uv_bin(), directory / "opusfilter"
    if not (environment / "bin/opusfilter").exists():
        subprocess.run([uv, "venv", "-q", "--python", ">=3.11,<3.14", environment], check=True)
        subprocess.run([uv, "pip", "install", "-q", "-p", environment, *OPUSFILTER], check=True)
    return environment / "bin/opusfilter"


def clean(directory: Path, data: Path, *, identify_language: bool = False) -> Benchmark:
    study = directory / "clean"
    study.mkdir(exist_ok=True)
    write_many_pairs(study / "bitext", read_europarl(data), PAIRS)
    table = {"kind": "cleaning", "experiments": ["fr-en"]}
    experiment = {"held_out": [], "bitext_filters": {"drop_wrong_language": identify_language}}
    write_study(study, data, experiment, tables={"counts": table})

    def make_step(kind: str, inputs: str, outputs: str, **more: object) -> dict[str, object]:
        files = {"inputs": inputs, "outputs": outputs}
        sides = {key: [f"{stem}.fr", f"{stem}.en"] for key, stem in files.items()}
        return {"type": kind, "parameters": sides | more}

    filters = [
        {"LengthFilter": {"unit": "word", "min_length": 1, "max_length": 250}},
        {"LengthRatioFilter": {"unit": "word", "threshold": 3.0001}},
    ]
    if identify_language:
        filters.append({"LangidFilter": {"languages": ["fr", "en"], "thresholds": [0, 0]}})
    steps = [
        make_step("filter", "bitext", "filtered", filters=filters, n_jobs=CORES),
        make_step("remove_duplicates", "filtered", "theirs"),
    ]
    (study / "opusfilter.yaml").write_text(yaml.safe_dump({"steps": steps}))

    def check() -> None:
        ours, theirs = read_records(study, "clean")[0]["result"]["lines"], study / "theirs.fr"
        # OpusFilter also drops the lines whose language is doubtful.
        assert abs(ours - count_lines(theirs)) < PAIRS / (20 if identify_language else 10_000)

    # BLAS threads in each of its jobs would slow its language filter eightfold.
    peer = ["env", "OPENBLAS_NUM_THREADS=1", _install_opusfilter(directory), "--overwrite"]
    return Benchmark(
        peer="OpusFilter",
        work=f"{PAIRS:,} pairs",
        ours=[Command([*BACKFORTH, "run", "results/counts.tsv"], study)],
        theirs=[Command([*peer, "opusfilter.yaml"], study)],
        reset=lambda: shutil.rmtree(study / "work", ignore_errors=True),
        check=check,
    )


def _find_wmt18_files(data: Path) -> tuple[Path, Path, list[Path]]:
    source, reference = (
        data / f"wmt/test-sets/en-de/newstest2018-ende-{side}.sgm" for side in ("src.en", "ref.de")
    )
    return source, reference, sorted(data.glob("wmt/submissions/**/newstest2018.*.en-de"))


def compare_ranking_overhead(directory: Path, data: Path) -> Benchmark:
    """Resample sentences, which is slower than documents. Each system mixes WMT18's outputs."""
    directory = directory / "ranking"
    directory.mkdir(exist_ok=True)
    source, reference, submissions = _find_wmt18_files(data)
    test = read_test_set(Source(file=source), Source(file=reference))
    candidates = list(zip(*map(read_lines, submissions), strict=True))
    rng, systems = Random(1), [f"system-{number}" for number in range(RANKED_SYSTEMS)]
    texts = {"source": test.source, "reference": test.reference, "origin": test.origins or []}
    for name, lines in (texts | {name: map(rng.choice, candidates) for name in systems}).items():
        write_lines(directory / name, lines)

    def check() -> None:
        with (directory / "ours.tsv").open() as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if row["portion"] == "full"]
        assert sorted(row["score"] for row in rows) == sorted(read_lines(directory / "theirs.txt"))

    ours = [*BACKFORTH, "score", *(f"--{name}={name}" for name in texts), "--languages=en-de"]
    peer = [sys.executable, Path(__file__).with_name("score_only.py"), "source", "reference"]
    return Benchmark(
        peer="scoring without tests",
        work=f"{RANKED_SYSTEMS} systems, {len(test.source):,} segments",
        ours=[Command([*ours, "--format=tsv", *systems], directory, stdout=directory / "ours.tsv")],
        theirs=[Command([*peer, *systems], directory, stdout=directory / "theirs.txt")],
        check=check,
    )


def score(directory: Path, data: Path) -> Benchmark:
    directory = directory / "score"
    source, reference, systems = _find_wmt18_files(data)
    test = read_test_set(Source(file=source), Source(file=reference))
    texts = {"reference": test.reference} | {file.name: list(read_lines(file)) for file in systems}
    portions = {name: test.get_portions()[name] for name in ("original", "reverse", "full")}
    for portion, indices in portions.items():
        (directory / portion).mkdir(parents=True, exist_ok=True)
        for name, lines in texts.items():
            write_lines(directory / portion / name, (lines[index] for index in indices))
    peer = [sys.executable, "-m", "sacrebleu", "reference", "-i", *list(texts)[1:]]
    peer += ["-m", "bleu", "chrf", "--paired-bs", "--paired-jobs", str(CORES), "-f", "text"]

    # Its command line cannot print a paired test as JSON, so the exact scores come from its API.
    @cache
    def compute_exact_scores(portion: str) -> list[float]:
        references, *outputs = ([*read_lines(directory / portion / name)] for name in texts)
        metrics = [kind(references=[references]) for kind in (sacrebleu.BLEU, sacrebleu.CHRF)]
        return [metric.corpus_score(each, None).score for each in outputs for metric in metrics]

    def check() -> None:
        with (directory / "ours.tsv").open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        for portion in portions:
            ours = [float(row["score"]) for row in rows if row["portion"] == portion]
            assert all(
                abs(a - b) < 1e-9 for a, b in zip(ours, compute_exact_scores(portion), strict=True)
            )

    ours = [*BACKFORTH, "score", "--source", source, "--reference", reference, "--format=tsv"]
    return Benchmark(
        peer="sacreBLEU --paired-bs",
        work=f"{len(systems)} systems, {len(portions)} portions",
        ours=[Command([*ours, *systems], directory, stdout=directory / "ours.tsv")],
        theirs=[Command(peer, directory / portion) for portion in portions],
        check=check,
    )
