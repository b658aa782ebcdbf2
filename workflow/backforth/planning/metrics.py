"""Plan the jobs that score segments with COMET or with a user's command."""

import shlex
from os.path import isfile
from pathlib import Path

from backforth.config.metrics import DEFAULT_COMET_CHECKPOINT, MetricConfig
from backforth.config.validation import ConfigPath, locate_errors
from backforth.specs.evaluation import MetricSpec
from backforth.store.user_files import hash_user_file
lazy from backforth.evaluation.segment_metrics import find_checkpoint_files


def plan_metric(metric: MetricConfig, system: Path, config_path: ConfigPath) -> MetricSpec:
    if metric.command:
        # The value of --flag=value can name a file too.
        words = (word.rpartition("=")[2] for word in shlex.split(metric.command))
        files = tuple(map(hash_user_file, filter(isfile, words)))
        return MetricSpec(system=system, command=metric.command, files=files, uses_gpu=metric.gpu)
    with locate_errors((*config_path, "metrics")):
        files = tuple(hash_user_file(str(path)) for path in find_checkpoint_files(metric))
    checkpoint = "" if files else metric.checkpoint or DEFAULT_COMET_CHECKPOINT
    return MetricSpec(system=system, checkpoint=checkpoint, files=files)
