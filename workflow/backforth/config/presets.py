"""The models, systems and tables that an experiment has without naming them."""

from typing import Any

from backforth.config.schema import Config, Experiment
from backforth.config.training import TrainingConfig
from backforth.config.validation import require_known

POST_EDITED = "Baseline + RTT APE"

Raw = dict[str, Any]


def build_standard_study(config: Config, recipes: dict[str, TrainingConfig]) -> Raw:
    """Return the defaults into which the user's config is merged."""
    study: Raw = {"architectures": {}, "experiments": {}, "tables": {}}
    for name, experiment in config.experiments.items():
        tables: Raw = {}
        if architecture := experiment.architecture:
            require_known(
                ("experiments", name, "architecture"), "architecture", architecture, recipes
            )
            models, systems = _build_models_and_systems(experiment, architecture)
            study["experiments"][name] = {"models": models, "systems": systems}
            tables = _build_tables(name, experiment, systems)
            if {"BT", "FWD"} <= systems.keys():
                tables |= _build_analysis_tables(name, architecture, recipes[architecture])
        elif not experiment.bitext and (rows := _list_complete_systems(experiment)):
            title = "BLEU by original language"
            tables["table1"] = _build_bleu_table(name, experiment) | {"title": title, "rows": rows}
        if experiment.rounds > 1:
            tables["rounds"] = _build_bleu_table(name, experiment) | {
                "kind": "rounds",
                "title": "Gain over the Baseline, by round of back-translation",
                "rows": ["Baseline", *list_round_systems(experiment)],
            }
        prefix = f"{name}/" if len(config.experiments) > 1 else ""
        for table, settings in tables.items():
            raters = {"raters": prefix + settings["raters"]} if "raters" in settings else {}
            study["tables"][prefix + table] = settings | raters
    return study


def list_round_systems(experiment: Experiment) -> list[str]:
    return ["BT", *(f"BT round {number}" for number in range(2, experiment.rounds + 1))]


def _build_models_and_systems(experiment: Experiment, architecture: str) -> tuple[Raw, Raw]:
    source, target = experiment.languages
    base = {"architecture": architecture}
    models: Raw = {"baseline": base}
    systems: Raw = {"Baseline": "baseline"}
    for system, method, language in (("BT", "back", target), ("FWD", "forward", source)):
        if language in experiment.monolingual:
            models[system.lower()] = base | {"add": [{"method": method, "generator": architecture}]}
            systems[system] = system.lower()
    if target in experiment.monolingual:
        models["ape"] = base | {"post_editor": {"generator": architecture}}
        systems[POST_EDITED] = {"base": "Baseline", "post_edit": ["ape"]}
    return models, systems


def _has_origins(experiment: Experiment) -> bool:
    tests = [experiment.test_sets.get(name) for name in experiment.tests]
    return any(
        not test or test.origin or {"sgm", "xml"} & set(test.source.split(".")) for test in tests
    )


def _list_complete_systems(experiment: Experiment) -> list[str]:
    """A system that is only an output file may not cover every test set."""
    return [
        system
        for system, settings in experiment.systems.items()
        if not settings.outputs or settings.outputs.keys() >= set(experiment.tests)
    ]


def _build_bleu_table(name: str, experiment: Experiment) -> Raw:
    portions = ["original", "reverse", "full"] if _has_origins(experiment) else ["all"]
    return {"kind": "bleu", "experiment": name, "portions": portions}


def _build_tables(name: str, experiment: Experiment, systems: Raw) -> Raw:
    rows = list(dict.fromkeys([*systems, *_list_complete_systems(experiment)]))
    rows = [
        row
        for system in rows
        if system != POST_EDITED
        for row in (list_round_systems(experiment) if system == "BT" else [system])
    ]
    bleu = _build_bleu_table(name, experiment)
    tables: Raw = {
        "table1": bleu | {"title": "BLEU with back- and forward translation", "rows": rows},
        "cleaning": {
            "kind": "cleaning",
            "title": "Lines read, dropped and used",
            "experiments": [name],
        },
    }
    if len(systems) > 1:
        title = "BLEU of the generators on the dev set"
        tables["generators"] = {"kind": "generators", "title": title, "experiments": [name]}
    if POST_EDITED in systems:
        title, rows = "BLEU before and after post-editing", ["Baseline", POST_EDITED]
        tables["ape/table2"] = bleu | {"title": title, "rows": rows, "portions_in": "columns"}
        tables["ape/typography"] = bleu | {
            "kind": "edits",
            "title": "How much of the post-editor's effect is typography",
            "rows": [{"system": POST_EDITED, "against": "Baseline"}],
            "tests": experiment.tests,
        }
    return tables


def _build_analysis_tables(name: str, architecture: str, recipe: TrainingConfig) -> Raw:
    """These train further models or take people's time, so they are built only on request."""
    common = {"experiment": name, "on_request": True}
    systems = ["Baseline", "BT", "FWD"]
    tables: Raw = {
        "examples": common | {"kind": "errors", "title": "Kinds of error", "systems": systems},
        "raters": common
        | {"kind": "raters-together", "systems": systems, "ratings": f"ratings/{name}"},
        "table2": {
            "kind": "ratings",
            "title": "People's ratings",
            "raters": "raters",
            "t_test": ["FWD", "BT"],
        },
        "table3": {"kind": "agreement", "title": "Cohen's kappa", "raters": "raters"},
    }
    synthetic = common | {"generator": architecture, "architecture": architecture}
    for table, side in (("table4", "source"), ("table5", "target")):
        models = synthetic | {"kind": "language-models", "side": side}
        tables[f"{table}.kenlm"] = models | {
            "title": f"5-gram models of the {side} side",
            "engine": "kenlm",
        }
        if recipe.type == "transformer":
            tables[table] = models | {"title": f"Language models of the {side} side"}
    if recipe.type == "transformer":
        tables["provenance"] = synthetic | {
            "kind": "provenance",
            "title": "Telling the original language",
        }
    return tables
