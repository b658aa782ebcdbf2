"""Write each rater's page and spreadsheet, and the key that says which system is which."""

import json
import stat
from dataclasses import asdict
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation

from backforth.config.runtime import Context
from backforth.evaluation.score import load_scored_output
from backforth.human_evaluation.assignment import (
    PORTIONS,
    Item,
    Question,
    Sentence,
    assign_items,
    check_sentence_counts,
)
from backforth.human_evaluation.tasks import TASKS, Task
from backforth.specs.tables import RaterPagesSpec, TableResult
from backforth.store.keys import compute_key
from backforth.tables.table import TableCell, write_table
from backforth.utils.files import write_atomically, write_json, write_text
from backforth.utils.templates import render_template

KEY_FILE = "key.json"


def read_key(directory: Path) -> dict[str, Question]:
    return {row["id"]: Question(**row) for row in json.loads((directory / KEY_FILE).read_bytes())}


def _read_sentences(spec: RaterPagesSpec) -> list[Sentence]:
    sentences, tests = [], {}
    for name in spec.tests:
        outputs = {
            system: load_scored_output(directory, name)
            for system, directory in spec.systems.items()
        }
        test = tests[name] = next(iter(outputs.values())).test
        for portion, indices in test.get_portions().items():
            for index in indices if portion in PORTIONS else ():
                texts = {system: output.texts[index] for system, output in outputs.items()}
                sentences.append(
                    Sentence(
                        name, index + 1, portion, test.source[index], test.reference[index], texts
                    )
                )
    check_sentence_counts(spec, tests)
    return sentences


def write_page(path: Path, task: Task, rater: int, items: list[Item]) -> None:
    screens = [
        {"context": item.context, "texts": [[q.id, q.text] for q in item.questions]}
        for item in items
    ]
    # `name` and `version` make the browser's storage key, so neither may change for equal items.
    version = compute_key(screens)
    protocol = "side by side" if any(len(item.questions) > 1 for item in items) else "singly"
    data = {
        "name": path.stem,
        "version": version,
        "label": f"{protocol} {version[:6]}",
        "scale": task.scale,
        "items": screens,
    }
    write_text(path, render_template("rater.html", task=task, rater=rater, data=data))


def write_spreadsheet(path: Path, task: Task, items: list[Item]) -> None:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "ratings"
    context = {str(task.shows): 60} if task.shows else {}
    widths = {"id": 18, "item": 6, **context, "text": 60, "rating": 8}
    sheet.append(list(widths))
    for number, item in enumerate(items, 1):
        for question in item.questions:
            texts = [*[item.context] * bool(task.shows), question.text]
            sheet.append([question.id, number, *(ILLEGAL_CHARACTERS_RE.sub(" ", t) for t in texts)])
    for row in sheet.iter_rows():
        for cell in row:
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Otherwise a text that starts with = is a formula.
    for letter, width in zip("ABCDE", widths.values(), strict=False):
        sheet.column_dimensions[letter].width = width
        sheet[f"{letter}1"].font = Font(bold=True)
    sheet.freeze_panes = "A2"
    answers = DataValidation(
        type="list", formula1=f'"{",".join(task.scale)}"', showErrorMessage=True
    )
    answers.add(f"{letter}2:{letter}{sheet.max_row}")
    sheet.add_data_validation(answers)

    instructions = book.create_sheet("instructions")
    instructions.column_dimensions["A"].width = 140
    for line in (
        task.question,
        task.advice,
        *(f"{a}: {meaning}" for a, meaning in task.scale.items()),
    ):
        instructions.append([line])
    with write_atomically(path) as temporary:
        book.save(temporary)


def write_rater_pages(spec: RaterPagesSpec, context: Context) -> TableResult:
    assignment, cells = assign_items(spec, _read_sentences(spec)), []
    for (rater, name), items in assignment.items():
        task, stem = TASKS[name], spec.directory / "pages" / f"rater{rater}-{name}"
        page, sheet = stem.with_suffix(".html"), stem.with_suffix(".xlsx")
        write_page(page, task, rater, items)
        write_spreadsheet(sheet, task, items)
        # Read-only, since ratings that are saved under work/ could be pruned.
        sheet.chmod(stat.S_IRUSR | stat.S_IRGRP | stat.S_IROTH)
        values: dict[str, int | str] = {
            "items": len(items),
            "ratings": sum(len(item.questions) for item in items),
            "page": page.name,
            "spreadsheet": sheet.name,
        }
        cells += [
            TableCell(row=stem.name, labels=(str(rater), name), column=column, value=value)
            for column, value in values.items()
        ]
    questions = (
        question for items in assignment.values() for item in items for question in item.questions
    )
    write_json(spec.directory / KEY_FILE, list(map(asdict, questions)))
    system = next(iter(spec.systems.values()))
    is_model_labelled = any(
        load_scored_output(system, n).test.is_model_labelled for n in spec.tests
    )
    return write_table(spec, ("rater", "task"), cells, is_model_labelled=is_model_labelled)
