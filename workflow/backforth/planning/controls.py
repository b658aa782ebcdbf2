"""Add the control row of fine-tuned systems: the same `start_from`, trained on the bitext alone."""

from backforth.config.models import ModelConfig
from backforth.config.schema import Config, Experiment
from backforth.config.systems import SystemConfig
from backforth.config.tables import BleuTable, Row
from backforth.config.training import TrainingConfig

# By table, then by fine-tuned system: the name of its control system.
Controls = dict[str, dict[str, str]]


def find_base_model(experiment: Experiment, system: str) -> str | None:
    """Return the trained model that `system` starts with, or None if there is none."""
    base: str | None = system
    for name, settings in reversed(experiment.systems.items()):  # A base is an earlier system.
        if name == base:
            base = settings.base
    return base if system in experiment.systems and base in experiment.models else None


def _is_control_of(
    candidate: ModelConfig, model: ModelConfig, recipes: dict[str, TrainingConfig]
) -> bool:
    bitext_only = ModelConfig(architecture=candidate.architecture, start_from=model.start_from)
    same_recipe = recipes.get(candidate.architecture) == recipes.get(model.architecture)
    return candidate == bitext_only and same_recipe


def _add_control_system(
    experiment: Experiment,
    model: ModelConfig,
    preferred: list[str],
    recipes: dict[str, TrainingConfig],
) -> tuple[Experiment, str]:
    """Return the experiment with a control for `model`, and that system's name."""
    for name in (*preferred, *experiment.systems):
        base = find_base_model(experiment, name)
        if base and _is_control_of(experiment.models[base], model, recipes):
            chain = experiment.systems[name]
            while not chain.post_edit and chain.base != base:
                chain = experiment.systems[str(chain.base)]
            if not chain.post_edit:
                return experiment, name
    name, taken = "Control", {*experiment.systems, *experiment.get_model_names()}
    while name in taken:
        name += "'" if " " in name else f" from {model.start_from}".replace("/", "--")
    control = ModelConfig(architecture=model.architecture, start_from=model.start_from)
    changes = {
        "models": experiment.models | {name: control},
        "systems": experiment.systems | {name: SystemConfig(base=name)},
    }
    return experiment.model_copy(update=changes), name


def add_controls(config: Config, recipes: dict[str, TrainingConfig]) -> tuple[Config, Controls]:
    """Insert each control before the first row that needs it, and compare those rows with it."""
    experiments, tables = dict(config.experiments), dict(config.tables)
    controls: Controls = {}
    for name, table in config.tables.items():
        if not (isinstance(table, BleuTable) and table.control and table.experiment in experiments):
            continue
        systems = [row.system for row in table.rows if row.system]
        rows = []
        for row in table.rows:
            experiment = experiments[table.experiment]
            base = find_base_model(experiment, row.system or "")
            model = experiment.models[base] if base else None
            if not model or not model.start_from or _is_control_of(model, model, recipes):
                rows.append(row)
                continue
            experiments[table.experiment], control = _add_control_system(
                experiment, model, systems, recipes
            )
            if control not in systems:
                systems.append(control)
                rows.append(Row(system=control))
            controls.setdefault(name, {})[str(row.system)] = control
            rows.append(row.model_copy(update={"against": row.against or control}))
        tables[name] = table.model_copy(update={"rows": rows})
    return config.model_copy(update={"experiments": experiments, "tables": tables}), controls
