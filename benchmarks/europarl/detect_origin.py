"""Compare methods of detecting the original language, for docs/origins.md.

Run it in the finished Europarl study, with origin.yaml's tagger. It prints balanced accuracies in
percent, then the calibration of `detect-origin`. Settings may be chosen on `dev` only.
"""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from backforth.config.runtime import Context, HardwareConfig, RuntimeConfig
from backforth.data import origin_detection as detection
from backforth.data import translationese
from backforth.data.test_sets import TestSet, read_test_set
from backforth.data.translationese import Floats
from backforth.engines import kenlm
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.models.model_directory import CTRANSLATE2, load_tokenizer
from backforth.models.scorer import score_pairs
from backforth.specs.data import Source
from backforth.text.io import read_lines
from backforth.text.tokenizer import ORIGIN_TAGS
from backforth.utils.files import read_json

LANGUAGES = ("fr", "en")
MODELS = Path("results/fr-en/models")
CONFIDENCE_BINS = [0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1.01]
BOOTSTRAP_SAMPLES = 2000
# The methods whose scores are log odds.
COMMAND = "detect-origin"


def read_sides(name: str) -> list[list[str]]:
    return [list(read_lines(Path(f"data/{name}.{language}"))) for language in LANGUAGES]


def read_europarl(name: str) -> TestSet:
    files = [Source(file=Path(f"data/{name}.{end}")) for end in (*LANGUAGES, "origlang", "id")]
    return read_test_set(*files[:2], LANGUAGES, *files[2:])


def read_wmt(directory: Path) -> Iterator[TestSet]:
    first, second = directory.name.split("-")
    for source in sorted(directory.glob(f"*-src.{first}.*")):
        reference = source.with_name(source.name.replace(f"src.{first}", f"ref.{second}"))
        yield read_test_set(Source(file=source), Source(file=reference), (first, second))


def select_origin(test: TestSet, language: str) -> TestSet:
    rows = [row for row, origin in enumerate(test.origins) if origin == language]
    source, reference, documents, origins = (
        [column[row] for row in rows]
        for column in (test.source, test.reference, test.documents, test.origins)
    )
    return TestSet(source, reference, LANGUAGES, None, documents, origins)


def detect(test: TestSet, *arguments: object) -> Floats:
    documents = detection.index_documents(test.documents)
    return detection.detect_origins((test.source, test.reference), documents, *arguments).log_odds


class Methods:
    """Each gives a score per line, which is positive for a French original."""

    def __init__(self, tagger: Path, context: Context) -> None:
        self._tagger, self._context, self._tokenizer = tagger, context, load_tokenizer(tagger)
        self.monolingual, self.bitext = read_sides("monolingual"), read_sides("bitext")
        self._tools = kenlm.install_programs(context.scratch, 1)
        # The synthetic pairs are the second part of each model's training mix.
        for name, sides in {"fwd": ("native-fr", "mt-en"), "bt": ("mt-fr", "native-en")}.items():
            jobs = [record["job"] for record in read_json(MODELS / name / "history.json").values()]
            part = next(job["parts"][-1] for job in jobs if len(job.get("parts", ())) == 2)
            for side, model in zip(("source", "target"), sides, strict=True):
                encoded = self._tokenizer.encode(list(read_lines(Path(part[side]))))
                text = (f"{' '.join(map(str, ids))}\n".encode() for ids in encoded)
                path, size = context.scratch / model, self._tokenizer.size
                kenlm.train_model(self._tools, text, path, 5, size, False, 300, context.scratch)

    def score_tags(self, test: TestSet) -> Floats:
        model = Transformer(self._tagger / CTRANSLATE2, self._context)
        sources = self._tokenizer.encode(list(test.source))
        french, english = (
            np.array(model.score(sources, [[self._tokenizer.get_id(tag)]] * len(sources)))[:, 0]
            for tag in ORIGIN_TAGS
        )
        return french - english

    def score_directions(self, test: TestSet) -> Floats:
        french, english = list(test.source), list(test.reference)
        forward = score_pairs(MODELS / "generator-small-fr-en", french, english, self._context)
        backward = score_pairs(MODELS / "generator-small-en-fr", english, french, self._context)
        return np.divide(*forward) - np.divide(*backward)

    def score_language_models(self, test: TestSet) -> Floats:
        ratios = []
        for language, side in zip(LANGUAGES, (test.source, test.reference), strict=True):
            lines = self._tokenizer.encode(list(side))
            native, translated = (
                kenlm.score_lines(self._tools, self._context.scratch / f"{kind}-{language}", lines)
                for kind in ("native", "mt")
            )
            ratios.append(np.subtract(native, translated))
        return ratios[0] - ratios[1]

    def score_all(self, test: TestSet) -> dict[str, Floats]:
        scores = {
            "tagger": self.score_tags(test),
            "P(y|x) against P(x|y)": self.score_directions(test),
            "native against MT language models": self.score_language_models(test),
        }
        centered = {f"{name}, centred": detection.standardize(s) for name, s in scores.items()}
        with_bitext = detect(test, self.monolingual, self.bitext)
        return (
            scores
            | centered
            | {
                "length ratio, centred": detection.score_lengths((test.source, test.reference)),
                f"{COMMAND} --model": detect(test, (), (), scores["P(y|x) against P(x|y)"]),
                f"{COMMAND} --monolingual": detect(test, self.monolingual),
                f"{COMMAND} --monolingual --bitext": with_bitext,
                "combination": with_bitext + detection.MODEL_WEIGHT * sum(centered.values()),
            }
        )


def collect_predictions(test: TestSet, scores: Floats, *, by_document: bool) -> np.ndarray:
    """Return a row of (score, is source-original) for each unit of the original or reverse half."""
    documents = detection.index_documents(test.documents) if by_document else np.arange(len(scores))
    origins, rows = np.array(test.origins), np.unique(documents, return_index=True)[1]
    rows = rows[np.isin(origins[rows], test.languages)]
    return np.column_stack(
        [detection.pool_documents(scores, documents), origins == test.languages[0]]
    )[rows]


def format_accuracy(predictions: np.ndarray) -> str:
    """Return the balanced accuracy, with a 95% interval that resamples each origin."""
    is_correct, rng = (predictions[:, 0] > 0) == predictions[:, 1], np.random.default_rng(1)
    groups = [is_correct[predictions[:, 1] == origin] for origin in (1, 0)]
    samples = sum(50 * rng.binomial(len(g), g.mean(), BOOTSTRAP_SAMPLES) / len(g) for g in groups)
    low, high = np.percentile(samples, [2.5, 97.5])
    return f"{sum(50 * group.mean() for group in groups):.1f} ({low:.1f} to {high:.1f})"


def format_calibration(predictions: np.ndarray) -> str:
    confidences = 1 / (1 + np.exp(-np.abs(predictions[:, 0])))
    is_correct = (predictions[:, 0] > 0) == predictions[:, 1]
    bins = np.digitize(confidences, CONFIDENCE_BINS)
    return "\t".join(
        f"{confidences[rows].mean():.2f}/{is_correct[rows].mean():.2f} (n={rows.sum()})"
        for rows in (bins > 0, *(bins == index for index in np.unique(bins)))
    )


def print_results(name: str, results: Iterator[tuple[TestSet, dict[str, Floats]]]) -> None:
    blocks: dict[str, dict[bool, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for test, by_method in results:
        for method, scores in by_method.items():
            for by_document in (False, True):
                predictions = collect_predictions(test, scores, by_document=by_document)
                blocks[method][by_document].append(predictions)
    print(f"\n{name}\tby sentence\tby document")
    for method, units in blocks.items():
        sentences, documents = map(np.concatenate, units.values())
        # The sentences of a document are correlated, so an interval would be too narrow.
        print(method, format_accuracy(sentences).split()[0], format_accuracy(documents), sep="\t")
        if method.startswith(COMMAND):
            for unit, rows in {"sentences": sentences, "documents": documents}.items():
                print(
                    f"  confidence/accuracy of {unit}, in all and by bin",
                    format_calibration(rows),
                    sep="\t",
                    flush=True,
                )


def evaluate_europarl(name: str, methods: Methods) -> Iterator[tuple[TestSet, dict[str, Floats]]]:
    test = read_europarl(name)
    yield test, methods.score_all(test)
    with patch.object(translationese, "VOCABULARY_SIZE", 300):
        yield test, {"only 300 words": detect(test, methods.monolingual, methods.bitext)}
    for part in (select_origin(test, language) for language in LANGUAGES):
        yield part, {"each origin alone, --monolingual": detect(part, methods.monolingual)}


def evaluate_wmt(directory: Path, methods: Methods) -> Iterator[tuple[TestSet, dict[str, Floats]]]:
    """Each year is labelled whole, with its third languages, which are not scored."""
    tests = list(read_wmt(directory))
    for test in tests:
        others = [other for other in tests if other is not test]
        news = [
            [line for other in others for line in select_origin(other, "fr").source],
            [line for other in others for line in select_origin(other, "en").reference],
        ]
        yield test, methods.score_all(test)
        yield test, {f"{COMMAND} --monolingual, other years' news": detect(test, news)}


def evaluate_lengths(directory: Path) -> Iterator[tuple[TestSet, dict[str, Floats]]]:
    for test in read_wmt(directory):
        yield (
            test,
            {"length ratio, centred": detection.score_lengths((test.source, test.reference))},
        )


def main(sets: list[str], tagger: Path, wmt: Path | None) -> None:
    with TemporaryDirectory() as scratch:
        methods = Methods(tagger, Context(RuntimeConfig(hardware=HardwareConfig()), Path(scratch)))
        for name in sets:
            print_results(name, evaluate_europarl(name, methods))
        if wmt:
            print_results("WMT", evaluate_wmt(wmt / "fr-en", methods))
            for pair in ("en-de", "en-ro", "et-en", "fi-en"):
                print_results(f"WMT {pair}", evaluate_lengths(wmt / pair))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=["dev", "test"])
    parser.add_argument("--wmt", type=Path, help="has a directory of WMT test sets for each pair")
    parser.add_argument("--tagger", type=Path, default=MODELS / "provenance")
    main(**vars(parser.parse_args()))
