"""Studies that fine-tune a model that was trained elsewhere."""

import json

import pytest
import yaml

from backforth.engines.model_config import read_model_config
from backforth.models.hub import list_local_files
from backforth.models.model_directory import load_tokenizer, read_metadata
from backforth.models.scorer import score_pairs
from backforth.planning.study import load_study
from backforth.specs.models import ConvertSpec
from backforth.store.user_files import hash_user_file
from backforth.text.io import read_lines
from backforth.text.token_ids import read_ids
from support.checkpoints import write_checkpoint
from support.jobs import execute_job, make_context, write_file
from support.project import Project, create_small_study


def test_a_checkpoint_is_scored_and_fine_tuned_on_a_commands_output(tmp_path):
    project = create_small_study(Project(tmp_path))
    write_checkpoint("opus-mt-multilingual", project / "opus")
    back = {"method": "back", "generator": "upper", "tagged": True, "lines": 100}
    project.edit_experiment(
        monolingual={"en": {"corpora": [{"file": "news.en"}]}},
        bitext_lines=300,
        shards=1,
        training={"max_updates": 20, "validate_every": 10, "warmup": 10},
        commands={"upper": {"languages": ["en", "fr"], "command": "sed -e 's/e/{é}/'"}},
        models={"bt": {"architecture": "tiny", "start_from": "hf:./opus", "add": [back]}},
        systems={"OPUS": "hf:./opus", "BT": "bt"},
    )
    project.run("results/fr-en/outputs/OPUS", "results/fr-en/outputs/BT")

    (synthetic,) = project.directory.glob("work/synthetic-*/text.zst")
    assert sum("{é}" in line for line in read_lines(synthetic)) > 100
    model = project.find_job("models/bt")
    settings = read_model_config(model / "model.npz")
    assert (settings["transformer-dim-ffn"], settings["transformer-ffn-activation"]) == (
        48,
        "swish",
    )
    (train,) = project.read_records("train").values()
    first, second = train["result"]["validations"]
    assert second["dev_loss"] < first["dev_loss"]
    (language_id,) = read_metadata(model).source_prefix
    assert language_id == json.loads((model / "tokens.json").read_text()).index(">>deu<<") + 1
    sources = read_ids(project / train["job"]["data"] / "source.gz")
    assert {ids[0] for ids in sources} == {language_id}
    assert sum(ids[1] == load_tokenizer(model).get_id("<back>") for ids in sources) == 100
    for system in ("OPUS", "BT"):
        assert len(list(read_lines(project / f"results/fr-en/outputs/{system}/test.txt"))) == 60


def test_pytorch_fine_tunes_a_marian_import_from_its_own_weights(tmp_path):
    project = create_small_study(Project(tmp_path))
    write_checkpoint("opus-mt", project / "opus")
    files = [hash_user_file(str(file)) for file in list_local_files(project / "opus")]
    execute_job(convert := ConvertSpec(model_name="opus", files=files, format="marian"))
    tokens = json.loads((convert.directory / "tokens.json").read_text())
    imported = {
        "languages": ["fr", "en"],
        "weights": str(convert.directory / "model.npz"),
        "sentencepiece": ["opus/source.spm", "opus/target.spm"],
        "vocabulary": str(write_file("opus.vocab", tokens)),
    }
    project.edit({"engine": "pytorch"}).edit_experiment(
        training={"max_updates": 2, "validate_every": 2, "learning_rate": 1e-9},
        marian_models={"opus": imported},
        models={"tuned": {"architecture": "tiny", "start_from": "opus"}},
    )
    study = load_study(yaml.safe_load((project / "config.yaml").read_text()), [])
    models = study.experiments["fr-en"].models
    start, tuned = models.imported["opus"].directory, models.named["tuned"].directory
    needed = {job.directory for job in study.graph.get_ancestors([tuned])}
    for directory, job in study.graph.jobs.items():
        if directory in needed:
            execute_job(job)

    sides = [list(read_lines(project / f"dev.{language}")) for language in ("fr", "en")]
    before, after = (score_pairs(model, *sides, make_context())[0] for model in (start, tuned))
    assert after == pytest.approx(before, abs=0.01)
