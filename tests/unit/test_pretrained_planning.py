"""Revisions, directions and language tokens of Hugging Face models, with a stand-in for the hub."""

from pathlib import Path

import pytest

from backforth.errors import BackforthError
from backforth.models import hub
from backforth.models.prefixes import find_prefixes
from backforth.planning import pretrained
from backforth.planning.study import load_study
from backforth.specs.models import CommandSpec, ConvertSpec, PretrainedSpec, SnapshotSpec
from backforth.store.cache import save_cache
from support.jobs import execute_job

T5 = {"model_type": "t5", "task_specific_params": {"translation_en_to_fr": {"prefix": "to fr: "}}}
NLLB = [
    "eng_Latn",
    "arb_Arab",
    "arb_Latn",
    "ary_Arab",
    "zho_Hans",
    "zho_Hant",
    "nob_Latn",
    "est_Latn",
    "kor_Hang",
]


def plan_jobs(monkeypatch, commit, name="hf:owner/model", settings=None, **changes):
    """Plan as a new process would, while `main` is at `commit`. None is an unreachable hub."""

    def resolve_revision(repository, revision):
        if commit is None:
            raise hub.HubUnreachableError
        return {
            "commit": commit if revision == "main" else revision,
            "sizes": {"config.json": 1, "model.safetensors": 400},
            "settings": settings or {"model_type": "m2m_100"},
        }

    monkeypatch.setattr(hub, "resolve_revision", resolve_revision)
    pretrained._pin_revision.cache_clear()
    experiment = {"languages": ["fr", "en"], "tests": ["miniature-1"], "systems": {"S": name}}
    jobs = load_study({"experiments": {"fr-en": experiment | changes}}, []).graph.jobs.values()
    save_cache()
    return list(jobs)


def select_jobs(jobs, kind):
    return [job for job in jobs if isinstance(job, kind)]


def test_a_study_keeps_its_first_commit_until_the_config_names_another(monkeypatch):
    first = plan_jobs(monkeypatch, "aaa")
    assert [job.revision for job in select_jobs(first, SnapshotSpec)] == ["aaa"]
    assert plan_jobs(monkeypatch, "bbb") == plan_jobs(monkeypatch, None) == first
    pinned = plan_jobs(monkeypatch, None, "hf:owner/model@aaa")
    assert select_jobs(pinned, PretrainedSpec) == select_jobs(first, PretrainedSpec)
    moved = plan_jobs(monkeypatch, "bbb", "hf:owner/model@bbb")
    assert select_jobs(moved, PretrainedSpec) != select_jobs(first, PretrainedSpec)


def test_an_unresolved_revision_is_planned_but_never_downloaded(monkeypatch):
    (snapshot,) = select_jobs(plan_jobs(monkeypatch, None), SnapshotSpec)
    with pytest.raises(BackforthError, match="was not resolved to a commit"):
        execute_job(snapshot)


def test_both_directions_share_one_conversion(monkeypatch):
    back = {"method": "back", "generator": "hf:owner/model"}
    jobs = plan_jobs(
        monkeypatch,
        "aaa",
        bitext=["miniature"],
        dev="miniature-dev",
        monolingual={"en": {"corpora": ["miniature"]}},
        models={"bt": {"architecture": "transformer-small", "add": [back]}},
    )
    assert len(select_jobs(jobs, PretrainedSpec)) == 2
    assert len(select_jobs(jobs, ConvertSpec)) == 1


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("hf:owner/model", T5, "does not translate fr to en: its directions are en to fr"),
        ("hf:owner/model", {"model_type": "llama"}, "can run as a command"),
        ("hf:model", None, "neither hf:OWNER/NAME"),
        ("hf:./missing", None, "needs config.json"),
    ],
)
def test_planning_refuses_an_unusable_model(monkeypatch, name, settings, message):
    with pytest.raises(BackforthError, match=f"systems.S.base: .*{message}"):
        plan_jobs(monkeypatch, "aaa", name, settings)


@pytest.mark.parametrize(
    ("language", "token"),
    [
        ("ar", "arb_Arab"),
        ("ary", "ary_Arab"),
        ("zh", "zho_Hans"),
        ("zh-TW", "zho_Hant"),
        ("no", "nob_Latn"),
        ("et", "est_Latn"),
        ("ko", "kor_Hang"),
        ("arb_Latn", "arb_Latn"),
    ],
)
def test_a_language_code_finds_its_token(language, token):
    prefixes = find_prefixes("nllb", {"model_type": "m2m_100"}, NLLB, ("en", language))
    assert prefixes == ("eng_Latn", token)


def test_a_group_of_source_languages_is_checked_with_the_model_card():
    settings = {"model_type": "marian", "source_lang": "roa", "target_lang": "eng"}
    settings["language"] = ["fr", "it", "roa", "en"]
    assert find_prefixes("opus", settings, [], ("fr", "en")) == ("", "")
    with pytest.raises(BackforthError, match="its model card does not list de"):
        find_prefixes("opus", settings, [], ("de", "en"))


@pytest.mark.parametrize("program", ["llm.py", "python llm.py", "uv run python -u llm.py"])
def test_a_commands_key_has_its_script_and_not_its_log(monkeypatch, program):
    for name in ("llm.py", "log.txt"):
        Path(name).write_text("text")
    commands = {"llm": {"languages": ["fr", "en"], "command": f"{program} --log log.txt"}}
    (spec,) = select_jobs(plan_jobs(monkeypatch, None, "llm", commands=commands), CommandSpec)
    assert [Path(file.name).name for file in spec.files] == ["llm.py"]
