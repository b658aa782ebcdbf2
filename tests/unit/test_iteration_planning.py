"""Models as generators, the opposite direction, a corpus's own text, and `rounds`."""

from itertools import pairwise

import pytest

from backforth.errors import BackforthError
from backforth.planning.study import load_study
from backforth.specs.data import CleanSpec, SampleSpec
from backforth.specs.models import JoinSpec, TrainSpec
from backforth.text.io import write_lines

SMALL = "transformer-small"
MINIATURE = {"corpora": ["miniature"]}


def plan_experiment(tables=None, **changes):
    experiment = {
        "languages": ["fr", "en"],
        "bitext": ["miniature"],
        "monolingual": {"fr": MINIATURE, "en": MINIATURE},
        "dev": "miniature-dev",
        "tests": ["miniature-1"],
        "architecture": SMALL,
    }
    return load_study({"experiments": {"fr-en": experiment | changes}, "tables": tables or {}}, [])


def get_models(study):
    return study.experiments["fr-en"].models


def get_synthetic_part(study, name):
    """Return the last part of a model's mix, the text that was translated, and the generator."""
    models = get_models(study)
    part = models.mixes[models.named[name].directory].parts[-1]
    join = study.graph.jobs[part.source.parent]
    assert isinstance(join, JoinSpec)
    return part, join.original, study.graph.jobs[join.shards[0].parent].model


def build_model(generator, languages=None, **synthetic):
    add = [{"method": "back", "generator": generator, **synthetic}]
    return {"architecture": SMALL, "languages": languages, "add": add}


def test_a_model_in_the_opposite_direction_back_translates_the_other_language():
    study = plan_experiment(
        models={"second": build_model("reverse"), "reverse": build_model("bt", ["en", "fr"])}
    )
    models = get_models(study)
    part, original, generator = get_synthetic_part(study, "reverse")
    assert part.target == original == models.texts.monolingual["fr"].get_text_path("fr")
    assert generator == models.named["bt"].directory
    bitext = models.mixes[models.named["reverse"].directory].parts[0]
    assert bitext.source == models.texts.bitext.get_text_path("en")
    assert get_synthetic_part(study, "second")[2] == models.named["reverse"].directory


def test_each_round_is_generated_by_a_model_trained_on_the_previous_round():
    study = plan_experiment(rounds=3, models={"bt": build_model(SMALL, decoding="beam")})
    named = get_models(study).named
    chain = ["bt", "bt-round2-generator", "bt-round2", "bt-round3-generator", "bt-round3"]
    for generator, model in pairwise(chain):
        assert get_synthetic_part(study, model)[2] == named[generator].directory
    assert [named[name].languages[0] for name in chain] == ["fr", "en", "fr", "en", "fr"]
    rounds = ["Baseline", "BT", "BT round 2", "BT round 3"]
    assert [row.system for row in study.config.tables["table1"].rows] == [*rounds, "FWD"]
    assert [row.system for row in study.config.tables["rounds"].rows] == rounds


def test_a_further_round_retrains_nothing():
    shorter, longer = (set(plan_experiment(rounds=count).graph.jobs) for count in (1, 2))
    added = [directory for directory in longer - shorter if directory.name.startswith("train")]
    assert len(added) == 2
    assert not [directory for directory in shorter - longer if directory.name.startswith("train")]


def test_rounds_of_fine_tuning_start_from_the_baseline_of_their_direction():
    study = plan_experiment(
        rounds=2, models={"bt": build_model(SMALL) | {"start_from": "baseline"}}
    )
    models = get_models(study)
    starts = [
        study.graph.jobs[models.named[name].trained].start_from.parent
        for name in ("bt-round2-generator", "bt-round2")
    ]
    generators = [models.generators[SMALL, pair] for pair in (("en", "fr"), ("fr", "en"))]
    assert starts == [generator.directory for generator in generators]
    assert study.controls["table1"] == {"BT": "Control", "BT round 2": "Control"}


def test_own_monolingual_text_is_cleaned_and_sampled_before_translation(tmp_path):
    write_lines(tmp_path / "medical.en", ["one line"])
    own = {"monolingual": [{"file": str(tmp_path / "medical.en")}], "lines": 5}
    study = plan_experiment(models={"medical": build_model(SMALL, **own)})
    sample = study.graph.jobs[get_synthetic_part(study, "medical")[1].parent]
    cleaned = study.graph.jobs[sample.whole.parent]
    assert (type(sample), sample.lines, type(cleaned)) == (SampleSpec, 5, CleanSpec)
    assert cleaned.held_out == get_models(study).texts.bitext.held_out
    assert "monolingual en of medical.add[0]" in [row.text for row in study.tables["cleaning"].rows]


def test_an_architecture_takes_precedence_over_a_model_of_the_same_name():
    with_model = plan_experiment(models={SMALL: build_model(SMALL)})
    named = get_models(with_model).named
    assert named[SMALL].key == named["bt"].key == get_models(plan_experiment()).named["bt"].key


def test_a_study_of_outputs_needs_no_bitext_and_no_dev_set(tmp_path):
    write_lines(tmp_path / "output.en", ["one line"])
    systems = {"Mine": {"outputs": {"miniature-1": str(tmp_path / "output.en")}}}
    experiment = {"languages": ["fr", "en"], "tests": ["miniature-1"], "systems": systems}
    study = load_study({"experiments": {"fr-en": experiment}}, [])
    assert list(study.tables) == ["table1"]
    assert not any(isinstance(job, CleanSpec | TrainSpec) for job in study.graph.jobs.values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"models": {"a": build_model("b"), "b": build_model("a", ["en", "fr"])}},
            r"b.add\[0\].generator: the models form a cycle: a needs b needs a",
        ),
        ({"models": {"a": build_model("baseline")}}, "'baseline' does not translate en to fr"),
        ({"models": {"a": build_model("ape")}}, "'ape' does not translate en to fr"),
        ({"models": {"a": build_model("baselin")}}, "architecture or model 'baselin'.*baseline"),
        ({"models": {"a": build_model(SMALL, ["de", "fr"])}}, "a.languages: these must be"),
        (
            {"models": {"a": build_model(SMALL, ["en", "fr"])}, "systems": {"A": "a"}},
            "'a' does not translate fr to en",
        ),
        ({"rounds": 2, "monolingual": {"en": MINIATURE}}, "rounds: this needs fr text"),
        ({"rounds": 2, "monolingual": {"fr": MINIATURE}}, "rounds: this needs a system named BT"),
        ({"rounds": 2, "systems": {"BT round 2": "bt"}}, "'BT round 2', but that name is taken"),
        (
            {"models": {"a": build_model(None, corpus={"catalogue": "miniature", "origin": "x"})}},
            "corpus.origin: only a `bitext` takes origins",
        ),
        ({"dev": None}, "fr-en.dev: this is required to train"),
        ({"bitext": []}, "fr-en.bitext: this is required to train"),
    ],
)
def test_a_wrong_config_is_refused(changes, message):
    with pytest.raises(BackforthError, match=message):
        plan_experiment(**changes)
