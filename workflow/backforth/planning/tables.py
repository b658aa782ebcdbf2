"""Convert a table of the config to its spec."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, assert_never

from backforth.config import tables
from backforth.config.schema import Config
from backforth.config.validation import ConfigPath, require_known
from backforth.planning.analysis import plan_error_analysis, plan_perplexities, plan_provenance
from backforth.planning.cells import CellPlanner
from backforth.planning.graph import JobGraph
from backforth.planning.human_evaluation import plan_rater_pages, plan_ratings
from backforth.planning.paper_results import read_paper_results
from backforth.planning.systems import SystemPlanner
from backforth.specs.data import DemoCorpusSpec
from backforth.specs.tables import (
    CellSpec,
    CountRowSpec,
    CountsSpec,
    ExamplesSpec,
    MeasurementsSpec,
    RaterPagesSpec,
    RoundsSpec,
    SizeCurveSpec,
    TableSpec,
)

GENERATED_DATA_NOTE = (
    "Generated French-English miniature: a check of the workflow, not a reproduction."
)


def plan_table(
    name: str, config: Config, experiments: dict[str, SystemPlanner], graph: JobGraph
) -> TableSpec:
    table, config_path = config.tables[name], ("tables", name)
    spec = _plan_spec(table, config_path, config, experiments, graph)
    is_generated = any(
        isinstance(job, DemoCorpusSpec) for job in graph.get_ancestors(spec.dependencies)
    )
    paper_results = (
        read_paper_results(table.published, (*config_path, "published")) if table.published else {}
    )
    fields = {
        "label": name,
        "comparison": _describe_comparison(table),
        "data": GENERATED_DATA_NOTE if is_generated else "",
        "published": paper_results,
    }
    return graph.add(spec.model_copy(update=fields))


def _describe_comparison(table: tables.Table) -> str:
    match table:
        case tables.BleuTable() | tables.EditsTable() | tables.RoundsTable():
            first = next((row.system for row in table.rows if row.system), None)
            rows = [f"{r.system} with {r.against}" for r in table.rows if r.against]
            others = [r for r in table.rows if r.system not in (None, first) and not r.against]
            default = f"{'each other row' if rows else 'each row'} with {first}"
            return "; ".join(rows + [default] * bool(others))
        case tables.SizeCurveTable():
            return f"each row with {table.base}"
        case tables.LanguageModelTable():
            return "the MT model with the native one"
        case tables.ErrorsTable():
            return f"each system with {table.systems[0]}"
    return "each row with the first"


def _plan_spec(
    table: tables.Table,
    config_path: ConfigPath,
    config: Config,
    experiments: dict[str, SystemPlanner],
    graph: JobGraph,
) -> TableSpec:
    title = table.title or str(config_path[-1])

    def make_fields(header: tuple[str, ...], cells: Iterable[CellSpec]) -> dict[str, Any]:
        return {
            "title": title,
            "header": header,
            "cells": tuple(cells),
            "resampling": config.resampling,
        }

    if isinstance(table, tables.GeneratorsTable | tables.CleaningTable):
        for index, name in enumerate(table.experiments):
            require_known((*config_path, "experiments", index), "experiment", name, experiments)
        planners = {name: experiments[name] for name in table.experiments}
        if isinstance(table, tables.CleaningTable):
            rows = (
                row
                for name in planners
                for row in _plan_count_rows(name, planners[name], table.models, config_path)
            )
            return CountsSpec(title=title, rows=tuple(rows))
        generator_cells = (
            cell
            for name in planners
            for cell in CellPlanner(planners[name], config_path).plan_generators_cells(name)
        )
        return MeasurementsSpec(**make_fields(("experiment", "direction"), generator_cells))

    if isinstance(table, tables.RatingsTable | tables.AgreementTable):
        rater_tables = {n: t for n, t in config.tables.items() if isinstance(t, tables.RatersTable)}
        require_known((*config_path, "raters"), "table of raters", table.raters, rater_tables)
        pages = plan_table(table.raters, config, experiments, graph)
        assert isinstance(pages, RaterPagesSpec)
        return plan_ratings(table, config_path, title, config, rater_tables[table.raters], pages)

    require_known((*config_path, "experiment"), "experiment", table.experiment, experiments)
    cells = CellPlanner(
        experiments[table.experiment], config_path, getattr(table, "scores_in", None)
    )
    match table:
        case tables.BleuTable():
            header = ("portion", "system") if table.portions_in == "rows" else ("system",)
            settings = make_fields(header, cells.plan_bleu_cells(table))
            names = [metric.name for metric in table.metrics]
            # The standard tables' titles begin with BLEU, whatever metrics the user gives them.
            if not any(name in title for name in names if name != "BLEU"):
                settings["title"] = re.sub(r"^BLEU\b", lambda _: ", ".join(names), title)
            if cells.missing_files:
                settings["waits_for"] = (
                    f"{cells.missing_files[0]} is missing. Copy the outputs with `cp -rL "
                    f"{config.results}/{table.experiment}/outputs {table.scores_in}`, and write "
                    "TEST.scores, a number a line, beside each TEST.txt."
                )
            return MeasurementsSpec(**settings)
        case tables.SubmissionsTable():
            return MeasurementsSpec(**make_fields(("system",), cells.plan_submissions_cells(table)))
        case tables.EditsTable():
            return MeasurementsSpec(
                **make_fields(("portion", "system"), cells.plan_edits_cells(table))
            )
        case tables.RoundTripTable():
            return MeasurementsSpec(**make_fields(("measure",), cells.plan_round_trip_cells(table)))
        case tables.SizeCurveTable():
            points, mixes = cells.plan_size_curve_cells(table)
            return SizeCurveSpec(**make_fields(("system",), points), mixes=mixes)
        case tables.RoundsTable():
            return RoundsSpec(**make_fields(("system",), cells.plan_rounds_cells(table)))
        case tables.ExamplesTable():
            before, after = (
                cells.get_system(table.before, "before"),
                cells.get_system(table.after, "after"),
            )
            cells.require_outputs(table.tests, table.after, before, after)
            return ExamplesSpec(
                title=title,
                labels=(table.before, table.after),
                before=before.directory,
                after=after.directory,
                tests=tuple(table.tests),
                count=table.count,
                max_words=table.max_words,
            )
        case tables.LanguageModelTable():
            return plan_perplexities(table, cells, title, config.resampling)
        case tables.ProvenanceTable():
            return plan_provenance(table, cells, title, config.resampling)
        case tables.ErrorsTable():
            return plan_error_analysis(table, cells, title, config.resampling)
        case tables.SideBySideRatingConfig() | tables.SingleOutputRatingConfig():
            return plan_rater_pages(table, cells, title, config.seed)
        case _:
            assert_never(table)


def _plan_count_rows(
    experiment: str, systems: SystemPlanner, models: list[str], config_path: ConfigPath
) -> Iterator[CountRowSpec]:
    for label, (cleaned, sample) in systems.texts.corpora.items():
        yield CountRowSpec(
            experiment=experiment,
            text=label,
            folder=cleaned.directory,
            sample=None if label == "bitext" else sample.directory,
        )
    for index, name in enumerate(models):
        require_known(
            (*config_path, "models", index), f"{experiment} model", name, systems.models.named
        )
        mix = systems.models.mixes[systems.models.named[name].directory]
        model = systems.experiment.models[name]
        kinds = ["tagged bitext"] * bool(model.tag_origin)
        kinds += ["round trip" if model.post_editor else "bitext", *(s.method for s in model.add)]
        for part, kind in enumerate(kinds):
            suffix = f" {part}" if kinds.count(kind) > 1 else ""
            text = f"{name}, {kind}{suffix}"
            yield CountRowSpec(experiment=experiment, text=text, folder=mix.directory, part=part)
