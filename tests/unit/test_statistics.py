import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from backforth.config.tables import Resampling
from backforth.data.test_sets import TestSet
from backforth.evaluation.bootstrap import Estimate, Resampler
from backforth.evaluation.metrics import Metric
from backforth.text.typography import normalize_typography, strip_punctuation

SENTENCE = st.lists(st.sampled_from(["a", "cat", "sat.", "«oui»", "3,5"]), max_size=8).map(" ".join)


def make_resampler(reference, documents=None, **settings):
    test = TestSet(reference, reference, None, None, documents, None)
    return Resampler(test, list(range(len(reference))), Resampling(**settings))


@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1), st.sampled_from(["13a", "intl"]))
def test_scores_equal_sacrebleus(pairs, tokenize):
    output, reference = map(list, zip(*pairs, strict=True))
    expected = {
        "BLEU": sacrebleu.corpus_bleu(output, [reference], tokenize=tokenize),
        "chrF": sacrebleu.corpus_chrf(output, [reference]),
    }
    for name, score in expected.items():
        metric = Metric(name, tokenize, [reference])
        estimate = make_resampler(reference, samples=100).estimate(
            metric, metric.compute_statistics(output)
        )
        assert estimate.value == score.score
        assert (estimate - estimate).p == 1


@given(st.lists(st.tuples(SENTENCE, SENTENCE), min_size=2))
def test_vectorized_scores_equal_sacrebleus(pairs):
    output, reference = map(list, zip(*pairs, strict=True))
    for name in ("BLEU", "chrF"):
        metric = Metric(name, "13a", [reference])
        statistics = metric.compute_statistics(output)
        totals = np.vstack([statistics, statistics.cumsum(axis=0)])
        expected = [metric.compute_details(row).score for row in totals]
        assert metric.compute_scores(totals).tolist() == pytest.approx(expected, abs=1e-10)


@given(st.integers(2, 4), st.integers(1, 6), st.data())
def test_each_segments_statistics_equal_sacrebleus_with_any_references(texts, segments, data):
    line = SENTENCE | st.text("ab \u00a0🙂", max_size=12)
    lines = st.lists(line, min_size=segments, max_size=segments)
    output, *references = (data.draw(lines) for _ in range(texts))
    for name, peer in {"BLEU": sacrebleu.BLEU(), "chrF": sacrebleu.CHRF()}.items():
        metric = Metric(name, "13a", references)
        expected = peer._extract_corpus_statistics(output, references)
        assert metric.compute_statistics(output).tolist() == expected
        assert metric.signature == str(peer.get_signature())


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80))
def test_each_sample_takes_whole_documents_where_there_are_enough(documents):
    resampler = make_resampler(["x"] * len(documents), list(map(str, documents)), min_documents=5)
    first_of_document = [documents.index(each) == n for n, each in enumerate(documents)]
    totals = resampler.sum_samples(np.array([(first, 1) for first in first_of_document]))
    if len(set(documents)) >= 5:
        assert (resampler.unit, set(totals[:, 0])) == ("documents", {len(set(documents))})
    else:
        assert (resampler.unit, set(totals[:, 1])) == ("sentences", {len(documents)})


def test_the_test_keeps_its_level_when_documents_differ_and_sentences_would_not():
    rng = np.random.default_rng(1)
    documents = [str(n // 20) for n in range(1000)]
    rejected = {"documents": 0, "sentences": 0}
    for trial in range(100):
        gains = np.repeat(rng.integers(-50, 51, 50), 20) + rng.integers(-20, 21, 1000)
        for labels in (documents, None):
            resampler = make_resampler([str(trial)] * 1000, labels, samples=200)
            totals = resampler.sum_samples(np.column_stack([gains, np.ones_like(gains)]))
            rejected[resampler.unit] += Estimate.from_samples(totals[:, 0] / totals[:, 1]).p < 0.05
    assert rejected["documents"] <= 12
    assert rejected["sentences"] >= 40


@pytest.mark.parametrize(("unit_count", "t_quantile"), [(10, 2.262), (20, 2.093), (60, 2.001)])
def test_an_interval_of_few_units_is_as_wide_as_students(unit_count, t_quantile):
    values = np.random.default_rng(1).normal(size=unit_count)
    low, high = make_resampler(["x"] * unit_count, samples=20_000).estimate_mean(values).interval
    expected = 2 * t_quantile * values.std(ddof=1) / unit_count**0.5
    assert 0.98 < (high - low) / expected < 1.07


def test_an_interval_of_a_rare_event_stays_above_zero():
    assert make_resampler(["x"] * 20).estimate_mean(np.arange(20) == 0).interval[0] == 0


def test_an_interval_has_the_width_that_theory_gives():
    values = np.random.default_rng(1).integers(0, 100, 2000)
    totals = make_resampler(["x"] * 2000, samples=2000).sum_samples(values[:, None])
    low, high = Estimate.from_samples(totals[:, 0] / 2000).interval
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 2000**0.5, rel=0.08)


def test_typography_is_normalized_and_words_are_not():
    assert (
        normalize_typography("„Ja“ – «\u00a0oui\u00a0» l’été\u202f! şi…")
        == '"Ja" - "oui" l\'été! și...'
    )
    assert strip_punctuation("Ja, „gut“.") == strip_punctuation('Ja "gut"') != "Jaschlecht"
