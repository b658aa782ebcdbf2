"""The benchmarks train and train-overhead, on one core or one GPU, and cpu-train."""

import re
import shutil
from contextlib import chdir
from pathlib import Path

from inputs import DEV_PAIRS, read_europarl, write_pairs, write_study
from timing import BACKFORTH, Benchmark, Command, time_command

from backforth.config.load import read_config
from backforth.config.runtime import Context, HardwareConfig, RuntimeConfig
from backforth.engines.base import TrainingTask
from backforth.engines.devices import get_visible_gpus
from backforth.engines.marian.flags import Flags, build_training_flags
from backforth.engines.marian.process import MarianProcess
from backforth.planning.study import load_study
from backforth.specs.models import TrainSpec
from backforth.store.records import read_record
from backforth.text.token_ids import find_mix_files

GPUS = len(get_visible_gpus()[:1])
PAIRS, VOCABULARY_SIZE, UPDATES = 60_000, 3000, 800
DEV_LOSS = 4.3


def _prepare_study(
    study: Path, data: Path, updates: int | None, *, on_gpu: bool = bool(GPUS), **recipe: object
) -> tuple[Path, TrainSpec]:
    """Return a study in which only the training is pending."""
    shutil.rmtree(study, ignore_errors=True)
    study.mkdir()
    write_pairs(study / "bitext", read_europarl(data)[DEV_PAIRS:][:PAIRS])
    experiment = {
        "vocabulary": VOCABULARY_SIZE,
        "training": {"max_updates": updates, "validate_every": 200, **recipe},
        "models": {"baseline": {"architecture": "transformer-small"}},
    }
    write_study(study, data, experiment, hardware={"device": "gpu" if on_gpu else "cpu"})
    time_command(Command([*BACKFORTH, "run", "models", "--omit-from", "train"], study))
    with chdir(study):
        specs = load_study(read_config(Path("config.yaml")), []).graph.jobs.values()
    (spec,) = (spec for spec in specs if isinstance(spec, TrainSpec))
    return study, spec


def _build_marian_command(study: Path, flags: Flags) -> list[object]:
    context = Context(RuntimeConfig(hardware=HardwareConfig()), study)
    files = {"model": study / "hand/model.npz"}
    command = MarianProcess("train", flags | files, VOCABULARY_SIZE, context).command
    return [*command, "--log", study / "hand/train.log"]


def _build_flags(study: Path, spec: TrainSpec) -> Flags:
    context = Context(RuntimeConfig(hardware=HardwareConfig()), study, gpus=GPUS)
    data, dev = find_mix_files(study / spec.data), find_mix_files(study / spec.dev)
    task = TrainingTask(spec.recipe, data, dev, PAIRS, VOCABULARY_SIZE, spec.seed, study)
    return build_training_flags(task, context)


def _remove_outputs(study: Path, spec: TrainSpec) -> None:
    for path in (study / spec.directory, study / "hand", study / "work/logs"):
        shutil.rmtree(path, ignore_errors=True)
    (study / "hand").mkdir()


def _read_losses(log: Path) -> list[float]:
    text = log.read_text() if log.exists() else ""
    return [float(loss) for loss in re.findall(r"ce-mean-words : ([\d.]+) :", text)]


def _get_log_path(study: Path, spec: TrainSpec) -> Path:
    return study / f"work/logs/{spec.directory.name}.log"


def compare_training(directory: Path, data: Path) -> Benchmark:
    study, spec = _prepare_study(directory / "train", data, None)
    ours = _build_flags(study, spec)
    # The size, the batch and the validation are ours. The task sets all the rest.
    shared = re.compile(
        r"dim-emb|.*-depth|.*-dim-ffn|.*-heads|.*-batch.*|.*-sets|valid-.*|.*-threads"
    )
    preset = {name: value for name, value in ours.items() if shared.fullmatch(name)}
    preset |= {name: ours.get(name, False) for name in ("devices", "workspace", "fp16", "seed")}
    preset |= {"task": "transformer-base", "mini-batch-fit": "false", "max-length": 129}

    def has_reached_loss(log: Path) -> bool:
        return any(loss <= DEV_LOSS for loss in _read_losses(log))

    run = [*BACKFORTH, "run", spec.directory / "record.json"]
    hand_log = study / "hand/train.log"
    return Benchmark(
        peer="Marian's --task transformer-base at the same size",
        work=f"to dev loss {DEV_LOSS}",
        ours=[Command(run, study, until=lambda: has_reached_loss(_get_log_path(study, spec)))],
        theirs=[
            Command(
                _build_marian_command(study, preset),
                study,
                until=lambda: has_reached_loss(hand_log),
            )
        ],
        reset=lambda: _remove_outputs(study, spec),
        timeout_factor=2.5,
    )


def compare_training_overhead(directory: Path, data: Path) -> Benchmark:
    study, spec = _prepare_study(directory / "train-overhead", data, UPDATES)

    def check_losses() -> None:
        assert (
            _read_losses(_get_log_path(study, spec)) == _read_losses(study / "hand/train.log") != []
            or GPUS
        )

    return Benchmark(
        peer="Marian by hand",
        work=f"{UPDATES} updates",
        ours=[Command([*BACKFORTH, "run", spec.directory / "record.json"], study)],
        theirs=[Command(_build_marian_command(study, _build_flags(study, spec)), study)],
        reset=lambda: _remove_outputs(study, spec),
        check=check_losses,
    )


def compare_engines(directory: Path, data: Path, **shape: int) -> Benchmark:
    """The same training job with each engine, on one core."""
    studies = [
        _prepare_study(directory / engine, data, UPDATES, on_gpu=False, engine=engine, **shape)
        for engine in ("pytorch", "marian")
    ]

    def remove_outputs() -> None:
        for study, spec in studies:
            _remove_outputs(study, spec)

    def check_losses() -> None:
        ours, theirs = (
            read_record(study / spec.directory)["result"]["dev_loss"] for study, spec in studies
        )
        assert abs(ours - theirs) < 0.15, (ours, theirs)

    ours, theirs = (
        [Command([*BACKFORTH, "run", spec.directory / "record.json", "--cores", 1], study)]
        for study, spec in studies
    )
    work = f"{UPDATES} updates at width {studies[0][1].recipe.embedding}"
    return Benchmark("Marian", work, ours, theirs, remove_outputs, check_losses)
