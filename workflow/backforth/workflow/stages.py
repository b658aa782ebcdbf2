"""The function that implements each spec. The imports are lazy, so a job loads only its own."""

from collections.abc import Callable
from typing import Any

from backforth.config.runtime import Context
from backforth.specs.data import (
    CleanSpec,
    DemoCorpusSpec,
    DetectOriginSpec,
    DownloadSpec,
    LabelBitextSpec,
    MixSpec,
    OverlapSpec,
    SampleSpec,
    SelectOriginSpec,
    TestSetSpec,
)
from backforth.specs.evaluation import AlignSpec, MetricSpec, PlainTextSpec, ScoreSpec
from backforth.specs.models import (
    CommandSpec,
    ConvertSpec,
    ExportSpec,
    ImportSpec,
    InitialModelSpec,
    JoinSpec,
    KenlmSpec,
    LikelihoodSpec,
    NgramLikelihoodSpec,
    NgramSpec,
    PretrainedSpec,
    SmokeTestSpec,
    SnapshotSpec,
    TagSpec,
    TrainSpec,
    TranslateSpec,
    VocabularySpec,
)
from backforth.specs.tables import (
    TableSpec,
)
from backforth.store.keys import JobSpec
lazy from backforth.data.clean import clean_corpus
lazy from backforth.data.demo_corpus import generate_demo_corpus
lazy from backforth.data.download import download_file
lazy from backforth.data.mix import mix_corpora
lazy from backforth.data.origins import label_bitext, label_test_set, select_origin
lazy from backforth.data.overlap import find_overlap
lazy from backforth.data.sample import sample_lines
lazy from backforth.data.test_sets import prepare_test_set
lazy from backforth.evaluation.align import align_submission
lazy from backforth.evaluation.likelihood import compute_likelihoods
lazy from backforth.evaluation.provenance import tag_origins
lazy from backforth.evaluation.score import export_test_sets, score_outputs, score_segments
lazy from backforth.models.command import write_command
lazy from backforth.models.export import export_model, import_model
lazy from backforth.models.fine_tuning import prepare_initial_model
lazy from backforth.models.hub import download_snapshot
lazy from backforth.models.ngram import install_kenlm, train_ngram_model
lazy from backforth.models.pretrained import convert_checkpoint, select_direction
lazy from backforth.models.smoke_test import run_smoke_test
lazy from backforth.models.train import train_model
lazy from backforth.models.translate import join_shards, translate_shard
lazy from backforth.models.vocabulary import train_vocabulary
lazy from backforth.report.dispatch import build_table

type StageFunction = Callable[[Any, Context], object]


def _find_subclasses(base: type[JobSpec]) -> list[type[JobSpec]]:
    return [item for child in base.__subclasses__() for item in (child, *_find_subclasses(child))]


STAGES: dict[type[JobSpec], Callable[[], StageFunction]] = {
    DownloadSpec: lambda: download_file,
    DemoCorpusSpec: lambda: generate_demo_corpus,
    TestSetSpec: lambda: prepare_test_set,
    CleanSpec: lambda: clean_corpus,
    SampleSpec: lambda: sample_lines,
    DetectOriginSpec: lambda: label_test_set,
    LabelBitextSpec: lambda: label_bitext,
    SelectOriginSpec: lambda: select_origin,
    MixSpec: lambda: mix_corpora,
    VocabularySpec: lambda: train_vocabulary,
    OverlapSpec: lambda: find_overlap,
    SmokeTestSpec: lambda: run_smoke_test,
    TrainSpec: lambda: train_model,
    ExportSpec: lambda: export_model,
    ImportSpec: lambda: import_model,
    SnapshotSpec: lambda: download_snapshot,
    ConvertSpec: lambda: convert_checkpoint,
    PretrainedSpec: lambda: select_direction,
    InitialModelSpec: lambda: prepare_initial_model,
    CommandSpec: lambda: write_command,
    TranslateSpec: lambda: translate_shard,
    JoinSpec: lambda: join_shards,
    AlignSpec: lambda: align_submission,
    ScoreSpec: lambda: score_outputs,
    MetricSpec: lambda: score_segments,
    PlainTextSpec: lambda: export_test_sets,
    KenlmSpec: lambda: install_kenlm,
    NgramSpec: lambda: train_ngram_model,
    LikelihoodSpec: lambda: compute_likelihoods,
    NgramLikelihoodSpec: lambda: compute_likelihoods,
    TagSpec: lambda: tag_origins,
    **dict.fromkeys(_find_subclasses(TableSpec), lambda: build_table),
}


def get_stage_function(spec_type: type[JobSpec]) -> StageFunction:
    return STAGES[spec_type]()
