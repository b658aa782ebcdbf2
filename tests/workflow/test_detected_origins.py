"""A study whose test set and bitext have model-labelled origins."""

from pathlib import Path
from shutil import copytree

from backforth.cli.main import main
from backforth.data.origin_labels import parse_origins
from backforth.data.test_sets import MODEL_LABELLED_NOTE
from backforth.models.model_directory import read_metadata, write_metadata
from backforth.tables.table import TRAINING_LABELS_NOTE
from backforth.text.token_ids import find_mix_files, read_ids
from backforth.text.tokenizer import Tokenizer
from support.project import generate_sentences, read_tsv, write_pairs


def test_detected_origins_reach_a_mix_and_a_table(study, monkeypatch, capsys):
    write_pairs(study / "native", generate_sentences("en", 300, "native"))
    write_pairs(
        study / "long", generate_sentences("fr", 60, "long") + generate_sentences("en", 60, "long")
    )
    tiny = {"architecture": "tiny", "tag_origin": "en"}
    study.edit_experiment(
        bitext=[{"fr": "bitext.fr", "en": "bitext.en", "origin": "detect"}],
        monolingual={"en": {"corpora": [{"file": "native.en"}], "lines": "all"}},
        test_sets={"long": {"source": "long.fr", "reference": "long.en", "origin": "detect"}},
        tests=["long"],
        held_out=["dev", "test"],
        models={"tagged": tiny},
        systems={"Tagged": "tagged"},
    )
    study.edit({"tables": {"table1": {"rows": ["Baseline", "Tagged"]}}})
    stages = study.run_and_list_stages("results/table1.tsv")
    assert stages.count("train") == 1
    for cell in read_tsv(study / "results/table1.cells.tsv"):
        assert MODEL_LABELLED_NOTE in cell["data"]
        assert TRAINING_LABELS_NOTE in cell["data"]

    monkeypatch.chdir(study.directory)
    (labels,) = study.read_records("label_bitext").values()
    (mix,) = (
        name for name, record in study.read_records("mix").items() if "<from-" in str(record["job"])
    )
    tag = Tokenizer(study / "results/fr-en/models/tagged/vocabulary.spm").get_id("<from-target>")
    sources = read_ids(find_mix_files(study / "work" / mix)[0], 10_000)
    assert len(sources) == labels["result"]["lines"]
    assert sum(ids[0] == tag for ids in sources) == labels["result"]["origins"]["en"]

    # A model's metadata decides its direction, so any weights can stand for the opposite one.
    forward = study / "results/fr-en/models/baseline"
    copytree(forward, "backward")
    write_metadata(Path("backward"), read_metadata(forward).copy_with(languages=("en", "fr")))
    outputs = []
    for arguments in (
        [
            "--model",
            forward,
            "--model",
            "backward",
            "--source",
            "long.fr",
            "--reference",
            "long.en",
        ],
        [
            "--model",
            forward,
            "--model",
            "backward",
            "--source",
            "long.en",
            "--reference",
            "long.fr",
            "--languages",
            "en-fr",
        ],
    ):
        main(["detect-origin", "--threads", "1", *map(str, arguments)])
        outputs.append(parse_origins(capsys.readouterr().out.splitlines()))
    assert outputs[0] == outputs[1]
    assert set(outputs[0][0]) == {"fr", "en"}
