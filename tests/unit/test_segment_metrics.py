import unicodedata
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from backforth.config.metrics import MetricConfig
from backforth.errors import BackforthError
from backforth.evaluation.score import load_scored_output
from backforth.evaluation.segment_metrics import compute_segment_scores
from backforth.planning.metrics import plan_metric
from backforth.specs import data
from backforth.specs.evaluation import ScoreInput, ScoreSpec
from support.jobs import execute_job, make_source, write_file


def run_metric(command, outputs):
    metric = MetricConfig(name="m", command=command)
    return compute_segment_scores(metric, ["1", "2"], ["3", "4"], outputs, use_gpu=False)


def test_a_command_gets_a_line_for_each_segment_of_each_output():
    command = "sh -c 'paste -d \"\" {source} {reference} {output}'"
    scores = run_metric(command, [["5", "6\u2028"], ["7\r", "8"]])
    assert [values.tolist() for values in scores.values] == [[135, 246], [137, 248]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("head -1 {output}", "has 1 lines but its input has 2 lines"),
        ("cat {output} {output}", "has 4 lines but its input has 2 lines"),
        ("sed s/6/nan/ {output}", "line 2: 'nan' is not a number"),
        ("sed s/5// {output}", "line 1: '' is not a number"),
        ("cat {output} absent", "absent: No such file"),
        ("no-such-metric {output}", "Cannot run no-such-metric"),
    ],
)
def test_a_wrong_command_is_an_error(command, message):
    with pytest.raises(BackforthError, match=message):
        run_metric(command, [["5", "6"]])


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "TER"},
        {"name": "chrF", "command": "cat {output}"},
        {"name": "m", "command": "cat"},
        {"name": "m", "command": "cat '{output}"},
        {"name": "m", "command": "cat {output}", "checkpoint": "model"},
    ],
)
def test_an_incomplete_metric_is_refused(fields):
    with pytest.raises(ValidationError):
        MetricConfig(**fields)


def compute_metric_key(name="m", **fields):
    return plan_metric(MetricConfig(name=name, **fields), Path("work/score"), ()).key


def test_the_key_has_the_command_and_the_files_that_it_names():
    command, keys = "metric --model=weights {output}", set()
    for text in ("a", "bb"):
        Path("weights").write_text(text)
        keys |= {compute_metric_key(command=command), compute_metric_key(command=f"{command} -x")}
    assert len(keys) == 4
    assert compute_metric_key("other", command=command, gpu=True) in keys


def test_the_key_has_the_checkpoints_contents_and_not_its_path():
    with pytest.raises(BackforthError, match="model is missing"):
        compute_metric_key(checkpoint="model")
    Path("model/checkpoints").mkdir(parents=True)
    Path("model/hparams.yaml").touch()
    keys = {compute_metric_key("COMET"), compute_metric_key(checkpoint="hf:owner/name")}
    for text in ("a", "bb"):
        Path("model/checkpoints/model.ckpt").write_text(text)
        keys.add(compute_metric_key(checkpoint="model"))
    assert len(keys) == 4
    Path("model").rename("moved")
    assert compute_metric_key(checkpoint="moved/checkpoints/model.ckpt") in keys


def test_stored_statistics_without_unicode_normalization_are_counted_again():
    reference = make_source("reference", ["un été très chaud"])
    test = data.TestSetSpec(languages=("en", "fr"), sides=(make_source("source", ["x"]), reference))
    execute_job(test)
    output = write_file("output", [unicodedata.normalize("NFD", "un été très chaud")])
    outputs = {"test": ScoreInput(test_set=test.directory, output=output)}
    spec = ScoreSpec(outputs=outputs, languages=("en", "fr"), tokenize="13a")
    execute_job(spec)
    current = load_scored_output(spec.directory, "test")
    # What release 0.1.0 stored.
    record = spec.directory / "record.json"
    record.write_text(record.read_text().replace("|unicode:nfc", ""))
    np.savez(spec.directory / "test.npz", BLEU=[[4, 4, 2, 0, 0, 0, 4, 3, 2, 1]])
    stored = load_scored_output(spec.directory, "test")
    assert stored.statistics["BLEU"].tolist() == [[4, 4, 4, 3, 2, 1, 4, 3, 2, 1]]
    assert stored.signatures == current.signatures
