"""The sharded translation of a training corpus."""

import sys
from pathlib import Path

from backforth.config.training import Decoding
from backforth.planning.corpora import CorpusPlanner
from backforth.planning.graph import JobGraph
from backforth.specs.models import (
    CommandSpec,
    ExportSpec,
    JoinSpec,
    ModelSpec,
    TokenizerSpec,
    TrainSpec,
    TranslateSpec,
)


def _get_sampler_revision(generator: ModelSpec, decoding: Decoding, graph: JobGraph) -> int:
    """Return 2 where the exact softmax, sampled by revision 1, has a label-smoothing tail."""
    if not isinstance(generator, ExportSpec):  # Its recipe and vocabulary size are unknown.
        return 1 + decoding.needs_bounded_noise(sys.maxsize)
    train, vocabulary = graph.jobs[generator.trained], graph.jobs[generator.vocabulary.parent]
    assert isinstance(train, TrainSpec)
    assert isinstance(vocabulary, TokenizerSpec)
    has_tail = train.recipe.type == "transformer" and train.recipe.label_smoothing > 0
    return 1 + (has_tail and decoding.needs_bounded_noise(vocabulary.size))


def plan_corpus_translation(
    texts: CorpusPlanner, generator: ModelSpec, text: Path, decoding: Decoding, seed: int
) -> Path:
    graph, shard_count = texts.graph, texts.experiment.shards
    command = generator if isinstance(generator, CommandSpec) else None
    if command:  # So that all seeds share its output.
        decoding = Decoding(beam=texts.experiment.synthetic_beam)
    is_sampled = decoding.beam is None
    unsharded = TranslateSpec(model=generator.directory, texts=(text,), decoding=decoding)
    shards = [
        graph.add(
            unsharded.copy_with(
                seed=seed if is_sampled else None,
                shard=(index, shard_count),
                bulk=True,
                command=command,
                sampler_revision=_get_sampler_revision(generator, decoding, graph),
            )
        )
        for index in range(shard_count)
    ]
    return graph.add(
        JoinSpec(
            # The number of shards changes sampled output, but not beam search output.
            translation=(shards[0] if is_sampled else unsharded).key,
            original=text,
            shards=tuple(shard.get_output_path(0) for shard in shards),
        )
    ).text
