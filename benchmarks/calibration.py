"""Measure the error rates of `backforth score` on test sets drawn from WMT18's documents.

Usage: python benchmarks/calibration.py DATA [TRIALS]. docs/score.md has the method and results.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau

from backforth.config.tables import Resampling
from backforth.data.test_sets import TestSet, read_test_set
from backforth.evaluation.comparison import compare_outputs, split_by_label
from backforth.evaluation.metrics import Metric
from backforth.evaluation.scorers import Output, SacrebleuScorer
from backforth.report.comparison.findings import get_verdict
from backforth.specs.data import Source
from backforth.text.io import read_lines

SYSTEMS = ("Microsoft-Marian", "UCAM", "NTT", "KIT", "online-B", "uedin")
DOCUMENT_COUNTS = (20, 60)
BLEU = Metric("BLEU", "13a", [[]])


class StoredScorer(SacrebleuScorer):
    def __init__(self, statistics):
        super().__init__(BLEU)
        self._statistics = statistics

    def compute_statistics(self, outputs):
        return list(self._statistics)


def read_populations(data):
    """Return, for each portion, a (systems, segments, statistics) array for each document."""
    sides = (f"wmt/test-sets/en-de/newstest2018-ende-{side}.sgm" for side in ("src.en", "ref.de"))
    test = read_test_set(*(Source(file=data / side) for side in sides))
    files = [next(data.glob(f"wmt/submissions/newstest2018.{name}.*")) for name in SYSTEMS]
    outputs = [list(read_lines(file)) for file in files]
    statistics = np.array(Metric("BLEU", "13a", test.references).compute_batch_statistics(outputs))
    populations = []
    for portion in ("original", "reverse"):
        documents = defaultdict(list)
        for index in test.get_portions()[portion]:
            documents[test.documents[index]].append(index)
        populations.append([statistics[:, indices] for indices in documents.values()])
    return populations


def compare_portions(portions, seed):
    """Return the `MetricResult` of two lists of documents."""
    documents = [document for portion in portions for document in portion]
    sizes = [document.shape[1] for document in documents]
    ids = np.repeat(np.arange(len(sizes)), sizes).tolist()
    labels = ["a" if id_ < len(portions[0]) else "b" for id_ in ids]
    test = TestSet(labels, labels, None, None, ids, None)
    split = split_by_label(test, labels, "", Resampling(seed=seed))
    del split.resamplers["all"]
    scorer = StoredScorer(np.concatenate(documents, axis=1))
    return compare_outputs([Output(name, ()) for name in SYSTEMS], [scorer], split).metrics[0]


def run_trial(original, reverse, true_scores, document_count, seed):
    """Yield the name and the outcome of each measure."""
    rng = np.random.default_rng([document_count, seed])

    def draw(population):
        return [population[i] for i in rng.integers(len(population), size=document_count)]

    def compute_interactions(result):
        baseline, *others = result.scores["interaction"]
        return [score - baseline for score in others]

    # Exchanging the outputs within each document makes all systems equally good.
    tied = [rng.permutation(document) for document in draw(original)]
    result = compare_portions([tied, draw(reverse)], seed)
    ranking = result.rankings["a"]
    yield "tied: a pair has p < 0.05", np.mean([p < 0.05 for p in ranking.p_values.values()])
    yield "tied: more than one cluster", max(ranking.clusters) > 1
    yield "tied on one portion: ranking changes", get_verdict(result) == "ranking changes"

    result = compare_portions([draw(original), draw(original)], seed)
    p_values = [estimate.p for estimate in compute_interactions(result)]
    yield "same population: an interaction has p < 0.05", np.mean(np.less(p_values, 0.05))
    yield "same population: some pair swaps", bool(result.agreements[0].swaps)
    yield "same population: ranking changes", get_verdict(result) == "ranking changes"
    yield "same population: any verdict of change", get_verdict(result) != "no significant change"

    result = compare_portions([draw(original), draw(reverse)], seed)
    gains = true_scores[1] - true_scores[0]
    low, high = np.transpose([estimate.interval for estimate in compute_interactions(result)])
    expected = gains[1:] - gains[0]
    yield "real: interaction coverage", np.mean((low <= expected) & (expected <= high))
    low, high = result.agreements[0].tau_interval
    yield "real: tau coverage", low - 1e-9 <= kendalltau(*true_scores).statistic <= high + 1e-9
    yield "real: ranking changes", get_verdict(result) == "ranking changes"


def main(data, trial_count):
    populations = read_populations(data)
    true_scores = [BLEU.compute_scores(np.hstack(each).sum(axis=1)) for each in populations]
    outcomes = defaultdict(lambda: defaultdict(list))
    for document_count in DOCUMENT_COUNTS:
        for seed in range(trial_count):
            for name, outcome in run_trial(*populations, true_scores, document_count, seed):
                outcomes[name][document_count].append(outcome)
    print("measure", *(f"{count} documents" for count in DOCUMENT_COUNTS), sep="\t")
    for name, by_count in outcomes.items():
        print(name, *(f"{np.mean(values):.1%}" for values in by_count.values()), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)
