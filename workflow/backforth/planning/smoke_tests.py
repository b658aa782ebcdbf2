"""Plan the smoke tests that must pass on the GPU before any training starts."""

from backforth.config.runtime import HardwareConfig
from backforth.engines.versions import get_tool_versions
from backforth.planning.graph import JobGraph
from backforth.specs.models import SmokeTestModel, SmokeTestSpec, TokenizerSpec, TrainSpec

UPDATE_COUNT = 20


def get_smoke_test_model(spec: TrainSpec, graph: JobGraph) -> SmokeTestModel:
    """Return the training's own model and flags, for `UPDATE_COUNT` updates."""
    vocabulary = graph.jobs[spec.vocabulary.parent]
    assert isinstance(vocabulary, TokenizerSpec)
    recipe = spec.recipe.model_copy(
        update={"max_updates": UPDATE_COUNT, "validate_every": UPDATE_COUNT, "stop_on": "loss"}
    )
    return SmokeTestModel(recipe=recipe, vocabulary_size=vocabulary.size)


def plan_smoke_tests(graph: JobGraph, hardware: HardwareConfig) -> None:
    trainings = (spec for spec in graph.jobs.values() if isinstance(spec, TrainSpec))
    models = (get_smoke_test_model(spec, graph) for spec in trainings)
    distinct = {model.model_dump_json(): model for model in models}
    smoke_test = SmokeTestSpec(
        marian=hardware.marian,
        versions=get_tool_versions(hardware.marian),
        models=tuple(distinct[key] for key in sorted(distinct)),
        gpus_per_training=hardware.gpus_per_training,
    )
    graph.add_order_dependency(TrainSpec, smoke_test)
