"""Plan the cells of each kind of table that measures systems' outputs."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from backforth.config import tables
from backforth.config.metrics import MetricConfig
from backforth.config.systems import SystemConfig
from backforth.config.validation import ConfigPath, make_config_error, require_known
from backforth.planning.metrics import plan_metric
from backforth.planning.systems import REFERENCE, SystemPlanner
from backforth.specs.evaluation import ScoreInput, ScoreSpec
from backforth.specs.tables import CellSpec, ExternalScores, Measure, SystemScores
from backforth.store.user_files import hash_user_file
from backforth.text.languages import Portion

_EDIT_COLUMNS: dict[str, Measure] = {
    "BLEU gain": "gain",
    "BLEU gain, plain typography": "plain typography gain",
    "% changed": "changed",
    "% of changes in punctuation only": "punctuation only",
}


class CellPlanner:
    """Plans cells for one table of one experiment."""

    def __init__(
        self, systems: SystemPlanner, config_path: ConfigPath, scores_directory: str | None = None
    ) -> None:
        self.systems, self.config_path, self._scores_directory = (
            systems,
            config_path,
            scores_directory,
        )
        # The external metric's files that do not exist yet.
        self.missing_files: list[Path] = []
        texts = systems.texts
        self._held_out = {
            texts.plan_test_set(name, config_path).directory for name in texts.held_out
        }

    def get_system(self, name: str | None, *key: str | int) -> ScoreSpec:
        require_known((*self.config_path, *key), "system", name or "", self.systems.named)
        return self.systems.named[name or ""]

    def resolve_tests(self, names: list[str]) -> list[str]:
        """Return the test sets in `names`, or all if it is empty."""
        self.require_outputs(names, "")
        return list(dict.fromkeys(names or self.systems.texts.tests))

    def require_outputs(self, tests: list[str], row: str, *scores: ScoreSpec) -> None:
        for test in tests:
            require_known(
                self.config_path, "test set in `tests` named", test, self.systems.texts.tests
            )
            if any(test not in score.outputs for score in scores):
                raise make_config_error(
                    self.config_path, f"'{row}', or what it is compared with, lacks {test}."
                )

    def get_score_directories(self, systems: dict[str, str], tests: list[str]) -> dict[str, Path]:
        """Return the score directories by label. Raise unless each system covers `tests`."""
        seeds = self.systems.get_baseline_seeds()
        scores = {
            label: seeds.get(name) or self.get_system(name, "systems", label)
            for label, name in systems.items()
        }
        for label, score in scores.items():
            self.require_outputs(tests, label, score)
        return {label: score.directory for label, score in scores.items()}

    def _get_system_scores(self, score: ScoreSpec, tests: list[str]) -> SystemScores:
        name = next((name for name, spec in self.systems.named.items() if spec is score), None)
        replicas = [planner.named[name] for planner in self.systems.replicas] if name else []
        seeds = tuple(dict.fromkeys(spec.directory for spec in (score, *replicas)))
        if self._scores_directory is None:
            return SystemScores(seeds=seeds)
        directories = [
            Path(self._scores_directory, self.systems.get_seed_name(str(name), offset))
            for offset in range(len(seeds))
        ]
        files = {
            test: [(path / f"{test}.scores", path / f"{test}.txt") for path in directories]
            for test in tests
        }
        paths = (path for pairs in files.values() for pair in pairs for path in pair)
        self.missing_files += [path for path in paths if not path.exists()]
        outside = {
            test: tuple(
                ExternalScores(scores=hash_user_file(str(scores)), text=hash_user_file(str(text)))
                for scores, text in pairs
            )
            for test, pairs in files.items()
            if not self.missing_files
        }
        return SystemScores(seeds=seeds, outside=outside)

    def plan_cell(
        self, score: ScoreSpec, against: ScoreSpec | None, tests: list[str], **fields: Any
    ) -> CellSpec:
        self.require_outputs(tests, fields["row"], score, against or score)
        texts = self.systems.texts
        directories = {test: texts.tests[test].directory for test in tests}
        return CellSpec(
            scores=self._get_system_scores(score, tests),
            against=self._get_system_scores(against, tests) if against else None,
            tests=tuple(tests),
            is_dev=any(map(texts.is_dev, tests)),
            has_seen_reference=score.directory in self.systems.reference_scores,
            overlaps={
                t: texts.plan_overlap(t).directory
                for t in tests
                if directories[t] not in self._held_out
            },
            **fields,
        )

    def _plan_metric_cell(self, cell: CellSpec, metric: MetricConfig) -> CellSpec:
        """Return `cell`, which measures BLEU, for `metric`."""
        if metric.name == "BLEU":
            return cell
        fields: dict[str, Any] = {"column": f"{cell.column} {metric.name}", "measure": "chrf"}
        if metric.name != "chrF":
            fields |= {"metric": metric.name, "lower_is_better": metric.lower_is_better}
            fields["measure"] = "segment scores"
            for name, system in (("scores", cell.scores), ("against", cell.against)):
                if system:
                    specs = (plan_metric(metric, seed, self.config_path) for seed in system.seeds)
                    jobs = [self.systems.graph.add(spec).directory for spec in specs]
                    fields[name] = system.copy_with(segment_scores=jobs)
        return cell.copy_with(**fields)

    def _resolve_rows(
        self, rows: list[tables.Row]
    ) -> list[tuple[str, str, ScoreSpec | None, ScoreSpec | None]]:
        """Return each row's name, label and scores, and the scores that it is tested against."""
        resolved: list[tuple[str, str, ScoreSpec | None, ScoreSpec | None]] = []
        first = None
        for index, row in enumerate(rows):
            name = row.quoted or row.system or ""
            if any(name == other for other, *_ in resolved):
                raise make_config_error(
                    (*self.config_path, "rows", index), f"'{name}' is in this table twice."
                )
            if row.quoted:
                resolved.append((name, f"{name} (quoted)", None, None))
                continue
            score = self.get_system(row.system, "rows", index)
            against = (
                self.get_system(row.against, "rows", index, "against") if row.against else first
            )
            resolved.append((name, row.label or name, score, against))
            first = first or score
        return resolved

    def plan_bleu_cells(self, table: tables.BleuTable) -> Iterator[CellSpec]:
        if table.portions_in == "none" and len(table.portions) > 1:
            raise make_config_error(
                (*self.config_path, "portions"), "`portions_in: none` takes one portion."
            )
        names = [metric.name for metric in table.metrics]
        if len(set(names)) < len(names):
            raise make_config_error((*self.config_path, "metrics"), "two have the same name.")
        if table.scores_in and names != ["BLEU"]:
            raise make_config_error(self.config_path, "give either `metrics` or `scores_in`.")
        columns = table.columns or {test: [test] for test in self.systems.texts.tests}
        rows, measure = self._resolve_rows(table.rows), "outside" if table.scores_in else "bleu"
        in_rows, in_columns = (table.portions_in == layout for layout in ("rows", "columns"))
        groups = (
            [{label: p} for label, p in table.portions.items()] if in_rows else [table.portions]
        )
        for portions in groups:
            heading = tuple(portions) if in_rows else ()
            for name, label, score, against in rows:
                row: dict[str, Any] = {
                    "row": ": ".join((*heading, name)),
                    "labels": (*heading, label),
                }
                for metric, (column, tests), (portion_label, portion) in product(
                    table.metrics, columns.items(), portions.items()
                ):
                    cell_fields: dict[str, Any] = row | {
                        "column": column + f" {portion_label}" * in_columns
                    }
                    if score is None:
                        cell = CellSpec(**cell_fields)
                    else:
                        cell = self.plan_cell(
                            score, against, tests, portion=portion, measure=measure, **cell_fields
                        )
                    yield self._plan_metric_cell(cell, metric)
                if table.unchanged and score and against:
                    tests = list(
                        dict.fromkeys(test for group in columns.values() for test in group)
                    )
                    scope: Portion = portions[heading[0]] if in_rows else "all"
                    cell_fields = row | {"column": "% unchanged", "measure": "unchanged"}
                    yield self.plan_cell(score, against, tests, portion=scope, **cell_fields)

    def plan_submissions_cells(self, table: tables.SubmissionsTable) -> Iterator[CellSpec]:
        first: dict[str, ScoreSpec] = {}
        for label, names in table.rows.items():
            if len(names) != len(table.columns):
                raise make_config_error(
                    (*self.config_path, "rows", label), "give one system for each column."
                )
            for index, (column, name) in enumerate(zip(table.columns, names, strict=True)):
                score = self.get_system(name, "rows", label, index)
                cell_fields = {"row": label, "labels": (label,), "column": column}
                yield self.plan_cell(score, first.get(column), [table.test], **cell_fields)
                first.setdefault(column, score)

    def plan_edits_cells(self, table: tables.EditsTable) -> Iterator[CellSpec]:
        for index, row in enumerate(table.rows):
            if not row.against:
                raise make_config_error(
                    (*self.config_path, "rows", index), "this needs `against`: the unedited system."
                )
        for heading, portion in table.portions.items():
            for name, label, score, against in self._resolve_rows(table.rows):
                assert score
                for column, measure in _EDIT_COLUMNS.items():
                    cell_fields = {
                        "row": f"{heading}: {name}",
                        "labels": (heading, label),
                        "column": column,
                    }
                    yield self.plan_cell(
                        score, against, table.tests, portion=portion, measure=measure, **cell_fields
                    )

    def plan_rounds_cells(self, table: tables.RoundsTable) -> Iterator[CellSpec]:
        for index, row in enumerate(table.rows):
            if row.quoted or row.against:
                raise make_config_error(
                    (*self.config_path, "rows", index), "each round is compared with the first row."
                )
        tests = self.resolve_tests(table.tests)
        for name, label, score, first in self._resolve_rows(table.rows):
            assert score
            for column, portion in table.portions.items():
                cell_fields = {"row": name, "labels": (label,), "column": column}
                yield self.plan_cell(
                    score, first or score, tests, portion=portion, measure="gain", **cell_fields
                )

    def plan_round_trip_cells(self, table: tables.RoundTripTable) -> Iterator[CellSpec]:
        systems, config_path = self.systems, (*self.config_path, "post_editor")
        systems.get_model(table.post_editor, config_path, post_editor=True)
        editor = systems.experiment.models[table.post_editor].post_editor
        assert editor
        texts = systems.get_test_texts(systems.experiment.languages[1])
        for generator in systems.models.plan_round_trip_generators(editor, config_path):
            texts = systems.plan_decoding(generator, texts)
        round_trip = systems.plan_scoring(systems.make_score_inputs(texts))
        vocabulary_scores = {
            REFERENCE: systems.plan_system(SystemConfig(base=REFERENCE), self.config_path),
            "round trip": round_trip,
            **{
                name: self.get_system(name, "vocabularies", n)
                for n, name in enumerate(table.vocabularies)
            },
        }

        def plan_row(label: str, score: ScoreSpec, **fields: Any) -> CellSpec:
            cell_fields = {"row": label, "labels": (label,), "column": "value"}
            return self.plan_cell(score, None, table.tests, **cell_fields, **fields)

        yield plan_row("BLEU", round_trip, measure="pooled bleu")
        for order in range(1, 5):
            yield plan_row(f"{order}-gram precision", round_trip, measure="precision", order=order)
        for name, score in vocabulary_scores.items():
            yield plan_row(f"vocabulary: {name}", score, measure="vocabulary")

    def plan_size_curve_cells(
        self, table: tables.SizeCurveTable
    ) -> tuple[list[CellSpec], dict[str, Path]]:
        """Return the cells, and the mix that each row's post-editor was trained on."""
        base = self.get_system(table.base, "base")
        scores, mixes = {table.base: base}, {}
        for index, name in enumerate(table.post_editors):
            model = self.systems.get_model(
                name, (*self.config_path, "post_editors", index), post_editor=True
            )
            scores[name] = self.systems.plan_system(
                SystemConfig(base=table.base, post_edit=[name]), self.config_path
            )
            mixes[name] = self.systems.models.mixes[model.directory].directory
        cells = [
            self.plan_cell(
                score,
                None if score is base else base,
                table.tests,
                row=name,
                labels=(name,),
                column=column,
                portion=portion,
            )
            for name, score in scores.items()
            for column, portion in table.portions.items()
        ]
        return cells, mixes

    def plan_generators_cells(self, experiment: str) -> Iterator[CellSpec]:
        systems, dev = self.systems, self.systems.texts.dev
        name = str(systems.experiment.dev)
        for (architecture, direction), model in sorted(systems.models.generators.items()):
            output = systems.plan_decoding(model, {name: dev.get_text_path(direction[0])})[name]
            score = systems.plan_scoring(
                {name: ScoreInput(test_set=dev.directory, output=output)}, direction
            )
            labels = (experiment, "-".join(direction))
            yield CellSpec(
                row=": ".join(labels),
                labels=labels,
                column=architecture,
                scores=SystemScores(seeds=(score.directory,)),
                tests=(name,),
                is_dev=True,
            )
