"""docs/own-study.md from top to bottom, as a user would follow it."""

import lzma
import shutil
from statistics import fmean, stdev

import pytest
import sacrebleu
import yaml

from backforth.text.io import read_lines, write_lines
from backforth.text.token_ids import find_mix_files, read_ids
from backforth.text.tokenizer import Tokenizer
from support import manual
from support.project import (
    DEAD_MIRROR,
    ROOT,
    TINY,
    Project,
    generate_sentences,
    read_tsv,
    write_pairs,
)


def write_study_data(project, model):
    data = project / "data"
    data.mkdir()
    test = generate_sentences("fr", 30, "test") + generate_sentences("en", 30, "test")
    for name, pairs in {
        "train": generate_sentences("de", 1500, "bitext"),
        "dev": generate_sentences("de", 40, "dev"),
        "test": test,
    }.items():
        write_pairs(data / name, pairs)
    write_lines(data / "news.fr", (pair.fr for pair in generate_sentences("fr", 400, "news")))
    write_lines(data / "news.en", (pair.en for pair in generate_sentences("en", 500, "news")))
    write_lines(data / "test.origin", ["fr"] * 30 + ["en"] * 30)
    write_lines(data / "test.documents", (f"story {n // 3}" for n in range(60)))
    write_lines(data / "test.second.en", (f"So {pair.en}" for pair in test))
    write_lines(data / "online.txt", (f"So {pair.en[:-1]}" for pair in test))
    ready = "".join(f"{pair.fr}\t{pair.en}\n" for pair in generate_sentences("en", 50, "ready"))
    (data / "ready.tsv.xz").write_bytes(lzma.compress(ready.encode()))
    shutil.copytree(model, project / "mine")
    raters = {"sentences": 10, "common": 2, "repeats": 1}
    small = TINY | {"max_updates": 100}
    project.edit({"architectures": {"transformer-small": small}, "tables": {"raters": raters}})
    project.edit({"mirror": DEAD_MIRROR})
    project.edit_experiment(architecture="transformer-small", vocabulary=500, dev_lines=20)


def run_manual_page(parent, model):
    (_, start), *blocks = manual.read_code_blocks(ROOT / "docs/own-study.md")
    manual.run_shell(start, parent.directory)
    project = Project(parent / "my-study")
    assert len((project / "config.yaml").read_text().splitlines()) <= 22
    write_study_data(project, model)
    # The analyses need origins, which the page explains after it has shown their command.
    blocks[1:3] = blocks[2], blocks[1]
    for number, (language, text) in enumerate(blocks):
        if language == "python":
            (project / "own.smk").write_text(text)
        elif language == "yaml":
            project.edit(yaml.safe_load(text))
        elif language == "sh":
            if "comet" in text:
                project.run()
            manual.run_shell(text, project.directory)
        if number == 0:
            shutil.copytree(project / "results", parent / "first", symlinks=True)
        if language == "sh" and "comet" in text:
            for output in project.directory.glob("comet/*/test.txt"):
                lengths = (str(len(line) / 100) for line in read_lines(output))
                write_lines(output.with_suffix(".scores"), lengths)
            project.run()


@pytest.fixture(scope="module")
def own_study(build_cached_project, finished_study):
    model = finished_study / "results/fr-en/models/baseline"
    return Project(
        build_cached_project("own", lambda parent: run_manual_page(parent, model)) / "my-study"
    )


def read_training(project, model):
    """Return the training's spec, and its mix's record."""
    records = project.read_records()
    export = records[(project / f"results/fr-en/models/{model}").resolve().name]
    train = records[export["job"]["trained"].removeprefix("work/")]["job"]
    return train, records[train["data"].removeprefix("work/")]


def read_outputs(project, system):
    return list(read_lines(project / f"results/fr-en/outputs/{system}/test.txt"))


def test_the_first_run_scores_a_set_without_origins_whole_and_says_how_to_split_it(own_study):
    first = own_study.directory.parent / "first"
    cells = read_tsv(first / "table1.cells.tsv")
    assert [cell["row"] for cell in cells] == ["all: Baseline", "all: BT", "all: FWD"]
    assert "give it `origin`" in cells[0]["note"]
    assert len(read_tsv(first / "ape/table2.tsv")) == 2
    assert "this study&#39;s own data" in (first / "report.html").read_text()
    assert not own_study.read_records("download")


def test_bt_and_fwd_get_equal_amounts(own_study):
    back, forward = (
        read_training(own_study, name)[1]["result"]["parts"][1] for name in ("bt", "fwd")
    )
    assert back["read"] == forward["read"] < 400


def test_only_the_synthetic_pairs_are_tagged(own_study):
    train, mix = read_training(own_study, "tagged")
    tag = Tokenizer(own_study / train["vocabulary"]).get_id("<back>")
    sources = read_ids(find_mix_files(own_study / train["data"])[0])
    assert sum(ids[0] == tag for ids in sources) == mix["result"]["parts"][1]["kept"]
    decodings = [
        record["job"]["decoding"] for record in own_study.read_records("translate").values()
    ]
    assert {"beam": None, "top_k": 10} in decodings


def test_ratios_extra_flags_and_a_warm_start(own_study):
    train, mix = read_training(own_study, "both")
    assert mix["result"]["lines"] == 2 * mix["result"]["parts"][0]["kept"] + 200 + 3 * 100
    trainings = own_study.read_records("train")
    (name,) = (name for name, record in trainings.items() if record["job"] == train)
    assert (
        "--transformer-dropout-attention=0.1" in (own_study / f"work/logs/{name}.log").read_text()
    )
    cold = [
        run for run in trainings.values() if run["job"] == read_training(own_study, "baseline")[0]
    ]
    first_loss = [t["result"]["validations"][0]["dev_loss"] for t in (trainings[name], *cold)]
    assert first_loss[0] < 0.8 * first_loss[1]


def test_an_existing_model_translates_as_it_did(own_study, finished_study):
    assert read_outputs(own_study, "Mine") == read_outputs(finished_study, "Baseline")
    parts = read_training(own_study, "distilled")[1]["result"]["parts"]
    assert len(parts) == 3
    assert 40 < parts[2]["kept"] <= 50


def test_an_external_output_is_scored_against_both_references(own_study):
    cell = own_study.read_cells("results/table1")["full: Online", "test"]
    references = [list(read_lines(own_study / f"data/test.{end}")) for end in ("en", "second.en")]
    assert (
        float(cell["value"])
        == sacrebleu.corpus_bleu(read_outputs(own_study, "Online"), references).score
    )
    assert (cell["resampled"], cell["signature"][:7], cell["seeds"]) == ("documents", "nrefs:2", "")


def test_seeds_give_a_mean_and_a_spread(own_study):
    references = [list(read_lines(own_study / f"data/test.{end}")) for end in ("en", "second.en")]
    scores = [
        sacrebleu.corpus_bleu(read_outputs(own_study, s), references).score
        for s in ("BT", "BT.seed2")
    ]
    cell = own_study.read_cells("results/table1")["full: BT", "test"]
    assert scores[0] != scores[1]
    assert float(cell["value"]) == pytest.approx(fmean(scores))
    assert float(cell["seed_sd"]) == pytest.approx(stdev(scores))


def test_an_external_metric_is_split_and_tested(own_study, tmp_path):
    cell = own_study.read_cells("results/comet")["reverse: BT", "test"]
    base, back = (
        fmean(
            len(line)
            for seed in ("", ".seed2")
            for line in read_outputs(own_study, name + seed)[30:]
        )
        / 100
        for name in ("Baseline", "BT")
    )
    assert (float(cell["value"]), float(cell["delta"])) == pytest.approx((back, back - base))
    assert 0 < float(cell["p"]) <= 1
    project = own_study.copy_to(tmp_path / "copy")
    write_lines(
        project / "comet/BT/test.txt", ["an earlier output", *read_outputs(own_study, "BT")[1:]]
    )
    output_text = project.run("results/comet.tsv", fails=True).output_text
    assert "comet/BT/test.txt, line 1: the system's output is no longer this" in output_text


def test_the_analyses_work_there_too(own_study):
    stages = {record["stage"] for record in own_study.read_records().values()}
    assert {"tag", "likelihood"} <= stages
    assert len(own_study.read_cells("results/provenance")) == 14
    assert len(list(own_study.directory.glob("results/raters/*.html"))) == 8


def test_snakemakes_own_report_has_captions_and_categories(own_study):
    page = (own_study / "results/snakemake.html").read_text()
    assert all(word in page for word in ("Findings", "Tables", "table1.tsv"))


def test_the_workflow_is_a_snakemake_module(own_study, tmp_path):
    project = own_study.copy_to(tmp_path / "copy")
    project.edit_experiment(models={"more": {"architecture": "fine-tuning"}}, seeds=1)
    project.edit_experiment(systems={"More": "more"})
    with (project / "own.smk").open("a") as file:
        file.write('rule mine:\n  input: "results/table1.tsv"\n  output: "mine-{job}"\n')
        file.write('  shell: "cp {input} {output}"\n')
    manual.run_shell("snakemake mine-1 -s own.smk --cores 1 2> stderr", project.directory)
    assert "More" in {row["system"] for row in read_tsv(project / "mine-1")}
    assert "Models run on the CPU" in (project / "stderr").read_text()
