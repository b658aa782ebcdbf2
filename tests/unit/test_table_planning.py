"""Noise seeds, control rows, external scores and tables that cannot be built."""

import os
import shutil
import time
from pathlib import Path

import pytest

from backforth.config.load import merge_configs, read_config
from backforth.errors import BackforthError
from backforth.planning.feasibility import check_table
from backforth.planning.study import Study
from backforth.specs.models import TrainSpec
from support.jobs import execute_job, write_file
from support.project import Project, create_small_study, read_tsv

FINE_TUNED = {"fwd": {"start_from": "baseline"}}
LONGER = {"longer": {"architecture": "tiny", "start_from": "baseline"}}
NO_ORIGINS = {"test": {"origin": None}}


@pytest.fixture
def plan():
    create_small_study(Project(Path()))

    def plan_study(tables=None, **experiment):
        changes = {"experiments": {"fr-en": experiment}, "tables": tables or {}}
        return Study(merge_configs(read_config(Path("config.yaml")), changes))

    return plan_study


def get_trainings(study, directories=None):
    jobs = study.graph.get_ancestors(directories or study.graph.jobs)
    return {job.directory for job in jobs if isinstance(job, TrainSpec)}


def test_a_system_that_was_given_the_reference_does_not_compete(plan):
    systems = {"oracle": "reference", "copy": {"base": "oracle"}}
    table = {"kind": "bleu", "experiment": "fr-en", "rows": ["Baseline", *systems]}
    cells = plan({"bleu": table}, systems=systems).tables["bleu"].cells
    assert {cell.labels[-1] for cell in cells if cell.has_seen_reference} == set(systems)


def test_noise_seeds_train_the_baseline_alone_and_leave_the_table_unchanged(plan):
    plain, noisy, replicated = plan(), plan(noise_seeds=2), plan(seeds=3, noise_seeds=5)
    assert plain.get_noise_jobs(plain.tables) == []
    assert noisy.tables["table1"].key == plain.tables["table1"].key
    jobs = noisy.get_noise_jobs(["table1"])
    assert jobs == replicated.get_noise_jobs(["table1"])
    assert get_trainings(noisy) - get_trainings(plain) == get_trainings(noisy, jobs)
    assert len(get_trainings(noisy, jobs)) == 2
    assert Path("results/fr-en/models/baseline.seed3") in noisy.get_links()


def test_a_table_of_language_models_has_noise_seeds_of_its_own(plan):
    table = {"kind": "language-models", "experiment": "fr-en", "side": "target"}
    table |= {"generator": "tiny", "architecture": "tiny", "noise_seeds": 2}
    study = plan({"lm": table}, monolingual={"en": {"corpora": [{"file": "news.en"}]}})
    tables = [study.tables["lm"].directory, *study.get_noise_jobs(["lm"])]
    # A generator and two language models for each seed.
    assert len(get_trainings(study, tables)) == 3 * 3


def get_comparisons(study):
    names = {score.directory: name for name, score in study.experiments["fr-en"].named.items()}
    return {
        cell.labels[1]: cell.against and names[cell.against.seeds[0]]
        for cell in study.tables["table1"].cells
    }


def test_start_from_adds_the_control_row(plan):
    implicit = plan(models=FINE_TUNED)
    assert get_comparisons(implicit) == {"Baseline": None, "Control": "Baseline", "FWD": "Control"}
    for rows in (["Baseline", "FWD"], ["Baseline", "FWD", "Longer"]):
        explicit = plan(
            {"table1": {"rows": rows}}, models=FINE_TUNED | LONGER, systems={"Longer": "longer"}
        )
        assert get_comparisons(explicit) == {
            "Baseline": None,
            "Longer": "Baseline",
            "FWD": "Longer",
        }
        assert get_trainings(explicit) == get_trainings(implicit)
    disabled = plan({"table1": {"control": False}}, models=FINE_TUNED)
    assert get_comparisons(disabled) == {"Baseline": None, "FWD": "Baseline"}
    assert len(get_trainings(disabled)) == len(get_trainings(implicit)) - 1


RATERS = {"kind": "raters-together", "systems": ["Baseline", "FWD"], "ratings": "ratings"}
RATERS |= {"common": 0, "repeats": 0}
BOTH_SIDES = {"monolingual": {"en": {"corpora": [{"file": "news.en"}]}}}
EDITED = {
    "models": {"ape": {"architecture": "tiny", "post_editor": {"generator": "tiny"}}},
    "systems": {"APE": {"base": "Baseline", "post_edit": ["ape"], "only": "reverse"}},
}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "provenance", "generator": "tiny", "architecture": "tiny"}, "needs original and"),
        ({"kind": "language-models", "generator": "tiny", "side": "source"}, "needs original and"),
        ({"kind": "errors", "systems": ["Baseline"]}, "test set 'test' has none"),
        ({"kind": "bleu", "rows": ["APE"]}, "`only`, which needs origins"),
        (RATERS | {"sentences": 10}, "need 10 different original sentences, and there are 0"),
    ],
)
def test_a_table_that_needs_origins_is_refused_before_any_job(plan, table, message):
    tables = {"extra": table | {"experiment": "fr-en"}}
    study = plan(tables, **BOTH_SIDES, **EDITED)
    check_table(study.tables["extra"], study.graph)
    study = plan(tables, test_sets=NO_ORIGINS, **BOTH_SIDES, **EDITED)
    check_table(study.tables["table1"], study.graph)
    with pytest.raises(BackforthError, match=message):
        check_table(study.tables["extra"], study.graph)


def test_too_few_sentences_for_the_raters_are_refused_before_any_job(plan):
    study = plan({"raters": RATERS | {"experiment": "fr-en", "sentences": 32}})
    with pytest.raises(BackforthError, match="need 32 different original sentences"):
        check_table(study.tables["raters"], study.graph)


def build(study, directory):
    for dependency in study.graph.jobs[directory].dependencies:
        build(study, dependency)
    execute_job(study.graph.jobs[directory])


def test_scores_from_two_revisions_of_a_checkpoint_are_not_compared(plan):
    systems = {name: {"outputs": {"test": f"test.{name}"}} for name in ("en", "online")}
    write_file("test.online", Path("test.en").read_text().replace("the", "a").splitlines())
    metrics = [{"name": "m", "command": "awk '{print NF}' {output}"}]
    table = {"kind": "bleu", "experiment": "fr-en", "rows": list(systems), "metrics": metrics}
    study = plan({"bleu": table}, systems=systems)
    spec = study.tables["bleu"]
    for dependency in spec.dependencies:
        build(study, dependency)
    record = spec.cells[0].scores.segment_scores[0] / "record.json"
    record.write_text(record.read_text().replace('"signature": "', '"signature": "older '))
    with pytest.raises(BackforthError, match="different checkpoints"):
        execute_job(spec)


COMET = {"kind": "bleu", "experiment": "fr-en", "rows": ["Online"], "scores_in": "comet"}


@pytest.mark.parametrize("was_read", [True, False])
def test_scores_of_an_older_output_are_refused_though_the_text_is_copied_again(plan, was_read):
    def plan_comet():
        return plan({"comet": COMET}, systems={"Online": {"outputs": {"test": "online.txt"}}})

    def copy_output(lines):
        write_file("online.txt", lines)
        study = plan_comet()
        score = study.experiments["fr-en"].named["Online"].directory
        build(study, score)
        Path("comet/Online").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(score / "test.txt", "comet/Online/test.txt")

    def read_mean():
        study = plan_comet()
        build(study, study.tables["comet"].directory)
        return read_tsv(study.tables["comet"].directory / "table.tsv")[0]["test"]

    references = Path("test.en").read_text().splitlines()
    copy_output(references)
    scores = write_file("comet/Online/test.scores", ["0.9"] * 60)
    if was_read:
        assert read_mean() == "0.9"
    else:
        os.utime(scores, (time.time() - 5,) * 2)
    copy_output([line.replace("the", "a") for line in references])
    with pytest.raises(BackforthError, match=r"test\.scores was written for an earlier output"):
        read_mean()
    write_file(scores, ["0.5"] * 60)
    assert read_mean() == "0.5"
