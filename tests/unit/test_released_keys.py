"""Job directories that release 820e839 planned. Users' stored work has these names."""

import pytest

from backforth.config.load import read_config
from backforth.planning.study import load_study
from backforth.specs.data import CleanSpec, DownloadSpec
from backforth.specs.models import SmokeTestSpec, TranslateSpec
from backforth.specs.tables import CountsSpec, SizeCurveSpec, TableSpec
from support.project import ROOT


def was_wrong(spec, study):
    """Return whether the released job's output was wrong, so that its key may differ."""
    jobs = study.graph.jobs
    match spec:
        case TranslateSpec() if spec.decoding.beam is None:
            # It drew from the label-smoothing floor, which Marian's sampler does not.
            recipe = jobs[jobs[spec.model].trained].recipe
            return recipe.type == "transformer" and recipe.label_smoothing > 0
        case CleanSpec() if study.is_full_scale:
            # It had too few years of French news for 46.1M lines.
            return spec == study.experiments["fr-en"].texts.cleaned["fr"]
        case DownloadSpec():
            return spec.directory in study.experiments["fr-en"].texts.cleaned["fr"].dependencies
        case TableSpec():
            # The raters' pages lost ratings, and the others' LaTeX failed on non-Latin text.
            return not isinstance(spec, CountsSpec | SizeCurveSpec)
    # A smoke test's key follows the installed versions.
    return isinstance(spec, SmokeTestSpec)


@pytest.mark.parametrize(("name", "kept_count"), [("config", 500), ("pilot", 250), ("demo", 153)])
def test_a_key_changes_only_where_the_output_was_wrong(name, kept_count):
    path = ROOT / f"config/{name}.yaml"
    config = read_config(path)
    study = load_study(config, [path])
    released = set((ROOT / f"tests/released/{name}.jobs.txt").read_text().split())
    targets = [*study.tables.values()]
    changed = set()
    for directory, spec in study.graph.jobs.items():
        is_downstream = not changed.isdisjoint(spec.dependencies)
        if directory.name not in released and (is_downstream or was_wrong(spec, study)):
            changed.add(directory)
    needed = study.graph.get_ancestors(table.directory for table in targets)
    unchanged = {spec.directory.name for spec in needed if spec.directory not in changed}
    assert unchanged - released == set()
    assert len(unchanged) >= kept_count
