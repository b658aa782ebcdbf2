"""Expand `rounds` to the models and systems of iterated back-translation."""

from collections.abc import Collection

from backforth.config.models import ModelConfig
from backforth.config.presets import list_round_systems
from backforth.config.schema import Config, Experiment
from backforth.config.systems import SystemConfig
from backforth.config.validation import ConfigPath, make_config_error
from backforth.planning.controls import find_base_model


def add_rounds(config: Config, architectures: Collection[str]) -> Config:
    experiments = {
        name: _expand_rounds(experiment, ("experiments", name, "rounds"), architectures)
        for name, experiment in config.experiments.items()
        if experiment.rounds > 1
    }
    return config.copy_with(experiments=config.experiments | experiments)


def _replace_generator(model: ModelConfig, generator: str) -> ModelConfig:
    add = [
        part.copy_with(generator=generator) if part.method == "back" and part.generator else part
        for part in model.add
    ]
    return model.copy_with(add=add)


def _expand_rounds(
    experiment: Experiment, config_path: ConfigPath, architectures: Collection[str]
) -> Experiment:
    """Each round's generator is trained on back-translations by the previous round's model."""
    first_name = find_base_model(experiment, "BT")
    first = experiment.models.get(first_name or "", ModelConfig(architecture=""))
    parts = [part for part in first.add if part.method == "back" and part.generator]
    if not first_name or not parts:
        raise make_config_error(
            config_path, "this needs a system named BT, whose model adds back-translations."
        )
    if first_name in architectures:
        raise make_config_error(
            config_path, f"rename the model '{first_name}': as a generator, it is the architecture."
        )
    source, target = experiment.languages
    if source not in experiment.monolingual:
        raise make_config_error(config_path, f"this needs {source} text under `monolingual`.")

    models: dict[str, ModelConfig] = {}
    # The settings of BT in the opposite direction, on the experiment's text.
    generator = first.copy_with(
        languages=(target, source), add=[parts[0].copy_with(monolingual=None)]
    )
    if first.start_from:
        initial = experiment.models.get(first.start_from)
        if not initial or initial.add or initial.start_from:
            raise make_config_error(
                config_path,
                f"BT starts from '{first.start_from}', which has no counterpart from {target} to "
                f"{source}. List each round's models under `models` instead.",
            )
        generator = generator.copy_with(start_from=f"{first.start_from}-{target}-{source}")
        models[str(generator.start_from)] = initial.copy_with(languages=(target, source))

    systems, previous = {}, first_name
    for number, system in enumerate(list_round_systems(experiment)[1:], start=2):
        name = f"{first_name}-round{number}"
        models[f"{name}-generator"] = _replace_generator(generator, previous)
        models[name] = _replace_generator(first, f"{name}-generator")
        systems[system], previous = SystemConfig(base=name), name
    taken = models.keys() & {*experiment.get_model_names(), *architectures}
    if taken := taken | (systems.keys() & experiment.systems):
        raise make_config_error(config_path, f"this adds '{min(taken)}', but that name is taken.")
    # First, so that other systems can have a round as their base.
    return experiment.copy_with(
        models=experiment.models | models, systems=systems | experiment.systems
    )
