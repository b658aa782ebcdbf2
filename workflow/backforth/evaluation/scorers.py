"""The metrics of `backforth score`, as statistics that add up over segments."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backforth.config.metrics import MetricConfig
from backforth.data.segments import Segments
from backforth.data.test_sets import TestSet
from backforth.errors import BackforthError, format_suggestion
from backforth.evaluation.metrics import Metric
from backforth.text.io import read_lines
lazy from backforth.engines.devices import get_visible_gpus
lazy from backforth.evaluation.segment_metrics import compute_segment_scores, parse_scores

SYSTEM_PLACEHOLDER = "{system}"
# comet-score has this between a file and a score. The lines of its averages lack it.
_COMET_SEGMENT_INFIX = re.compile(r"\tSegment \d+\tscore: ")


class Output(NamedTuple):
    system: str
    texts: Sequence[str]


class Scorer(ABC):
    """By default, the score is the mean of the segments' scores."""

    def __init__(self, name: str, signature: str = "", *, lower_is_better: bool = False) -> None:
        self.name, self.signature, self.lower_is_better = name, signature, lower_is_better

    @abstractmethod
    def compute_statistics(self, outputs: Sequence[Output]) -> list[NDArray[Any]]:
        """Return an array for each output, with a row for each segment."""

    def compute_scores(self, totals: NDArray[Any]) -> NDArray[np.float64]:
        """Return a score for each row of summed statistics."""
        return np.asarray(totals[:, 0] / totals[:, 1])


def _append_counts(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([scores, np.ones(len(scores))])


class SacrebleuScorer(Scorer):
    def __init__(self, metric: Metric) -> None:
        super().__init__(metric.name, metric.format_signature())
        self._metric = metric

    def compute_statistics(self, outputs: Sequence[Output]) -> list[NDArray[Any]]:
        return self._metric.compute_batch_statistics([output.texts for output in outputs])

    def compute_scores(self, totals: NDArray[Any]) -> NDArray[np.float64]:
        return self._metric.compute_scores(totals)


class CommandScorer(Scorer):
    """COMET, or a user's command."""

    def __init__(self, config: MetricConfig, test: TestSet) -> None:
        super().__init__(config.name, lower_is_better=config.lower_is_better)
        self._config, self._test = config, test

    def compute_statistics(self, outputs: Sequence[Output]) -> list[NDArray[Any]]:
        scores = compute_segment_scores(
            self._config,
            self._test.source,
            self._test.reference,
            [output.texts for output in outputs],
            use_gpu=not self._config.command and bool(get_visible_gpus()),
        )
        self.signature = scores.signature
        return list(map(_append_counts, scores.values))


class FileScorer(Scorer):
    """Precomputed scores: a file for each system, or one file of `SYSTEM SCORE` lines."""

    def __init__(self, name: str, path: str, test: TestSet, *, lower_is_better: bool) -> None:
        super().__init__(name, f"scores:{path}", lower_is_better=lower_is_better)
        self._path, self._test = path, test
        # The system that has read each file, or each name in the one file.
        self._readers: dict[str, str] = {}

    @cached_property
    def _scores_by_system(self) -> dict[str, list[str]]:
        lines = [_COMET_SEGMENT_INFIX.sub(" ", line) for line in read_lines(Path(self._path))]
        rows = [line.strip().rsplit(maxsplit=1) for line in lines]
        parse_scores((row[-1] if row else "0" for row in rows), self._path)
        by_system = defaultdict(list)
        for *system, score in filter(None, rows):
            by_system["".join(system)].append(score)
        return by_system

    def _find_scores(self, system: str) -> Segments:
        """Return the scores under the name `system`, with or without its file extension."""
        names = [system, system.removesuffix(Path(system).suffix)]
        if SYSTEM_PLACEHOLDER in self._path:
            paths = [Path(self._path.replace(SYSTEM_PLACEHOLDER, name)) for name in names]
            path = next(filter(Path.exists, paths), paths[0])
            return Segments(str(path), list(read_lines(path)))
        known = self._scores_by_system
        if set(known) <= {""}:
            return Segments(self._path, known[""])
        matches = [name for name in names if name in known][:1]
        matches = matches or [name for name in known if Path(name).name == system]
        if len(matches) == 1:
            return Segments(f"{self._path} ({matches[0]})", known[matches[0]])
        raise BackforthError(
            f"{self._path} does not name the system {system}. {format_suggestion(system, known)}"
        )

    def compute_statistics(self, outputs: Sequence[Output]) -> list[NDArray[Any]]:
        statistics = []
        for system, _ in outputs:
            lines = self._find_scores(system)
            if (other := self._readers.setdefault(lines.name, system)) != system:
                raise BackforthError(
                    f"{lines.name} would give the scores of both {other} and {system}. Put "
                    f"{SYSTEM_PLACEHOLDER} in the path, or a system's full name before each score."
                )
            aligned = lines.align_to(self._test.segments)
            statistics.append(_append_counts(parse_scores(aligned.texts, lines.name)))
        return statistics
