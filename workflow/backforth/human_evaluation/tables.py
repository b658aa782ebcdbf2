"""Tables of people's ratings, and of how far the raters agree."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from math import isnan
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
from scipy import stats

from backforth.config.runtime import Context
from backforth.config.tables import Resampling
from backforth.errors import BackforthError
from backforth.evaluation.bootstrap import Estimate, make_iid_resampler
from backforth.human_evaluation.agreement import compute_kappa, compute_mean_kappa
from backforth.human_evaluation.pages import read_key
from backforth.human_evaluation.spreadsheets import read_answers
from backforth.human_evaluation.tasks import TASKS, Task
from backforth.specs.tables import RatingsSpec, TableResult
from backforth.store.records import read_record
from backforth.tables.table import (
    TableCell,
    get_delta_fields,
    get_interval_fields,
    read_table,
    write_table,
)

# With fewer rated sentences a cell has a mean, but no interval and no test.
MIN_SENTENCES = 10
_SENTENCE = ["test", "segment"]


def _estimate_mean(values: pd.Series[float], resampling: Resampling) -> Estimate:
    return make_iid_resampler(len(values), resampling).estimate_mean(values.to_numpy(float))


def _compute_column(
    spec: RatingsSpec,
    column: str,
    task: Task,
    ratings: pd.DataFrame,
    systems: list[str],
    portion: str,
) -> Iterator[TableCell]:
    by_system = {system: ratings[ratings["system"] == system] for system in systems}
    # Each sentence counts once, however many people rated it.
    means = {system: rows.groupby(_SENTENCE)["score"].mean() for system, rows in by_system.items()}
    for system, values in means.items():
        fields: dict[str, Any] = {"value": fmean(values)} if len(values) else {}
        if len(values) >= MIN_SENTENCES:
            fields = get_interval_fields(_estimate_mean(values, spec.resampling))
        gains = (values - means[systems[0]]).dropna()
        if len(gains) >= MIN_SENTENCES and system != systems[0]:
            fields |= get_delta_fields(_estimate_mean(gains, spec.resampling))
        raters = by_system[system]["rater"]
        yield TableCell(
            row=system,
            labels=(system,),
            column=column,
            portion=portion,
            segments=len(values),
            resampled="sentences",
            direction=1,
            format=".1f" if task.is_yes_or_no else ".2f",
            extra={"ratings": len(raters), "raters": raters.nunique()},
            **fields,
        )
    if spec.t_test:
        tests: dict[str, tuple[Any, list[str]]] = {
            "ANOVA p": (stats.f_oneway, systems),
            f"t-test p, {' and '.join(spec.t_test)}": (stats.ttest_ind, list(spec.t_test)),
        }
        for row, (run_test, names) in tests.items():
            groups = [means[name] for name in names]
            p = float(run_test(*groups).pvalue) if min(map(len, groups)) >= MIN_SENTENCES else None
            value = None if p is None or isnan(p) else p
            yield TableCell(row=row, labels=(row,), column=column, value=value, format=".3g")


def _compute_rating_cells(
    spec: RatingsSpec, ratings: pd.DataFrame, tasks: list[Task], systems: list[str]
) -> Iterator[TableCell]:
    for heading, tests in (spec.columns or {"": []}).items():
        in_tests = ratings[ratings["test"].isin(tests)] if tests else ratings
        for task in tasks:
            in_task = in_tests[in_tests["task"] == task.name]
            for label, portion in spec.portions.items():
                is_pooled = portion in ("full", "all")
                rows = in_task if is_pooled else in_task[in_task["portion"] == portion]
                column = f"{heading} {task.name} {label}".strip()
                yield from _compute_column(spec, column, task, rows, systems, portion)


def _compute_agreement_cells(
    ratings: pd.DataFrame, tasks: list[Task], rater_count: int
) -> Iterator[TableCell]:
    # Systems that share a text share one rating, which counts once.
    groups = ratings.drop_duplicates("id").set_index([*_SENTENCE, "system"])
    answers = {
        key: g["answer"].to_dict() for key, g in groups.groupby(["task", "rater", "is_repeat"])
    }
    for task in tasks:
        first, repeated = (
            [answers.get((task.name, rater, is_repeat), {}) for rater in range(rater_count)]
            for is_repeat in (False, True)
        )
        values = {str(r): compute_kappa(first[r], repeated[r]) for r in range(rater_count)}
        for row, value in (values | {"mean over pairs": compute_mean_kappa(first)}).items():
            yield TableCell(row=row, labels=(row,), column=task.name, value=value, format=".2f")


def build_ratings_table(spec: RatingsSpec, context: Context) -> TableResult:
    key, pages = read_key(spec.pages), read_record(spec.pages)["job"]
    answers = read_answers([Path(file.name) for file in spec.files], key)
    note = f"{len(answers.by_id):,} of {len(key):,} ratings are in."
    if answers.unmatched_count:
        note += f" {answers.unmatched_count:,} more are of other texts, and are not used."
    if not answers.by_id:
        raise BackforthError(f"{note} {spec.next_steps}")
    ratings = pd.DataFrame(
        asdict(key[id_])
        | {"system": system, "answer": answer, "score": TASKS[key[id_].task].get_score(answer)}
        for id_, answer in sorted(answers.by_id.items())
        for system in key[id_].systems
    )
    task_names = {question.task for question in key.values()}
    tasks = [task for task in TASKS.values() if task.name in task_names]
    if spec.show == "agreement":
        header, cells = "rater", _compute_agreement_cells(ratings, tasks, pages["raters"])
    else:
        tasks.sort(key=lambda task: task.name != "adequacy")  # The papers' order of columns.
        systems = list(pages["systems"])
        header, cells = "system", _compute_rating_cells(spec, ratings, tasks, systems)
    print(note)
    noted = [replace(cell, note=note) for cell in cells]
    is_model_labelled = read_table(spec.pages).is_model_labelled
    return write_table(spec, (header,), noted, note, is_model_labelled=is_model_labelled)
