import csv
import io
import tarfile
from collections import Counter
from dataclasses import asdict
from itertools import combinations, product
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from backforth.config.tables import Resampling
from backforth.errors import BackforthError
from backforth.human_evaluation.agreement import compute_kappa
from backforth.human_evaluation.assignment import Question, Sentence, assign_items
from backforth.human_evaluation.spreadsheets import read_answers
from backforth.report.claims import evaluate_claims
from backforth.report.evidence import read_evidence
from backforth.specs.report import ReportTable, TrainedSystem
from backforth.specs.tables import RaterPagesSpec, RatingsSpec
from backforth.store.user_files import hash_user_file
from backforth.utils.files import write_json
from support.jobs import execute_job, write_file
from support.project import SHARED, read_tsv

SYSTEMS = ["Baseline", "BT", "FWD"]


def make_sentences(count, version=""):
    return [
        Sentence(
            test,
            n,
            ("original", "reverse")[n % 2],
            f"source {test} {n}",
            f"reference {n}",
            {system: f"{system[::-1]} {test} {n}{version}" for system in SYSTEMS},
        )
        for test in "ab"
        for n in range(count // 2)
    ]


def make_spec(**settings):
    systems = dict.fromkeys(SYSTEMS, Path())
    return RaterPagesSpec(title="", systems=systems, tests=["a", "b"], seed=1, **settings)


TOGETHER = make_spec(protocol="together", sentences=1008, raters=4, common=100, repeats=50)


def list_sentences(items, *, repeat):
    firsts = (item.questions[0] for item in items)
    return [(q.test, q.segment, q.portion) for q in firsts if q.is_repeat == repeat]


def test_the_first_protocol_has_the_papers_numbers():
    assignment = assign_items(TOGETHER, make_sentences(3000))
    by_task = {}
    for task in ("fluency", "adequacy"):
        pages = [assignment[rater, task] for rater in range(4)]
        by_task[task] = seen = Counter(
            s for page in pages for s in list_sentences(page, repeat=False)
        )
        assert [len(page) for page in pages] == [377] * 4
        assert Counter(seen.values()) == {4: 100, 1: 4 * 227}
        assert Counter(portion for *_, portion in seen) == {"original": 504, "reverse": 504}
        for page in pages:
            assert (
                len(
                    set(list_sentences(page, repeat=True)) & set(list_sentences(page, repeat=False))
                )
                == 50
            )
            assert not list_sentences(page[:150], repeat=True)
            assert len({tuple(q.systems[0] for q in item.questions) for item in page}) == 6
            assert {bool(item.context) for item in page} == {task == "adequacy"}
    assert not by_task["fluency"].keys() & by_task["adequacy"].keys()


def list_ids(assignment):
    return [q.id for page in assignment.values() for item in page for q in item.questions]


def test_an_id_is_bound_to_the_text_that_was_rated():
    before, again, retrained = (
        list_ids(assign_items(TOGETHER, make_sentences(3000, v))) for v in ("", "", "!")
    )
    assert len(set(before)) == len(before)
    assert before == again
    assert not set(before) & set(retrained)


def test_the_second_protocol_gets_three_raters_an_output():
    spec = make_spec(protocol="singly", sentences=20, raters=7, ratings_an_output=3)
    raters = {}
    for (rater, task), items in assign_items(spec, make_sentences(100)).items():
        for item in items:
            (question,) = item.questions
            assert item.context.startswith("source") == (task == "accuracy")
            raters.setdefault((task, question.text), set()).add(rater)
    assert Counter(map(len, raters.values())) == {3: 2 * 2 * 20 * 3}


def make_question(number, task="fluency", rater=0, segment=0, system="Baseline", is_repeat=False):
    return Question(
        f"q{number:014x}", task, rater, "a", segment, "original", [system], "", is_repeat
    )


KEY = {q.id: q for q in (make_question(1), make_question(2), make_question(3, "accuracy"))}
ONE, TWO, THREE = KEY


@pytest.mark.parametrize(
    "content",
    [
        f"id,rating\n{ONE},4\n{TWO},\n{THREE},no",
        f'\ufeffMine;;\r\n\r\n ID ;text;Rating\r\n{ONE};"a;\n""b""";4,0\r\n;;\r\n{THREE};;N\r\n',
        f"rating\ttext\tid\r4.00\tété\t{ONE.upper()}\rNo \t\t{THREE}\r4\t\t{ONE}".encode("cp1252"),
    ],
    ids=["export", "Excel in Europe", "old Mac"],
)
def test_ratings_are_read_as_spreadsheets_save_them(content):
    assert read_answers([write_file("a.csv", content)], KEY).by_id == {ONE: "4", THREE: "no"}


def test_a_workbook_is_read():
    book = openpyxl.Workbook()
    for row in (["note"], ["id", "rating"], [ONE, 4], [TWO, None], ["q" + "f" * 14, 1]):
        book.create_sheet("b") if row == ["note"] else book["b"].append(row)
    book.save("a.xlsx")
    answers = read_answers([Path("a.xlsx")], KEY)
    assert (answers.by_id, answers.unmatched_count) == ({ONE: "4"}, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["id,rating", f"{ONE},3", f"{TWO},6"],
            "row 3: the rating '6' is not one of 1, 2, 3, 4, 5",
        ),
        (["id,rating", f"{ONE},3.5"], "row 2: the rating '3.5' is not"),
        (["id,rating", f"{ONE},10"], "row 2: the rating '10' is not"),
        (["id,rating", f"{THREE},1"], "row 2: the rating '1' is not one of yes, no"),
        (["id,rating", f"{ONE},3", f"{ONE},4"], r"row 3: .* is rated 4, but 3 in a.csv, row 2"),
        (["id,rating", ",3"], "row 2: the rating '3' has no valid id"),
        ([f"{ONE},3"], "row 1: no header"),
    ],
)
def test_a_bad_rating_names_its_row(rows, message):
    with pytest.raises(BackforthError, match=f"a.csv, {message}"):
        read_answers([write_file("a.csv", rows)], KEY)


def build_ratings(show, answers, raters=1, systems=SYSTEMS, **settings):
    """Run the real job on (question, answer) pairs, and return its directory."""
    pages = Path("pages")
    write_json(pages / "key.json", [asdict(each) for each, _ in answers])
    write_json(
        pages / "record.json", {"job": {"raters": raters, "systems": dict.fromkeys(systems)}}
    )
    write_json(pages / "sheet.json", {"title": "", "remarks": "", "header": [], "entries": []})
    file = write_file("a.csv", ["id,rating", *(f"{each.id},{answer}" for each, answer in answers)])
    spec = RatingsSpec(
        title="",
        show=show,
        pages=pages,
        files=[hash_user_file(str(file))],
        portions={"original": "original"},
        resampling=Resampling(),
        next_steps="",
        **settings,
    )
    execute_job(spec)
    return spec.directory


def read_cells(directory):
    return {(c["row"], c["column"]): c for c in read_tsv(directory / "table.cells.tsv")}


def test_accuracy_is_the_share_of_no():
    answers = [
        (make_question(n, "accuracy", segment=n // 3), a)
        for n, a in enumerate(["no"] * 5 + ["yes", ""])
    ]
    cell = read_cells(build_ratings("ratings", answers))["Baseline", "accuracy original"]
    assert float(cell["value"]) == pytest.approx(100 * 5 / 6)
    assert cell["note"] == "6 of 7 ratings are in."


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.sampled_from("123"), st.sampled_from("1234")), min_size=1))
def test_kappa_equals_scikit_learns(pairs):
    first, second = zip(*pairs, strict=True)
    actual = compute_kappa(dict(enumerate(first)), dict(enumerate(second)))
    expected = cohen_kappa_score(first, second)
    assert actual is None if np.isnan(expected) else actual == pytest.approx(expected)


@pytest.fixture
def ratings():
    if not (SHARED / "ratings").is_dir():
        pytest.skip("needs the real ratings in ../shared/data/ratings")
    return SHARED / "ratings"


def test_real_scores_give_scipys_means_and_tests(ratings):
    """WMT12's three effort scores for each segment stand for three systems."""
    with tarfile.open(ratings / "wmt12-qe-training_set_annotations.tar.gz") as archive:
        text = archive.extractfile("training_set_annotations/target_system.effort3scores").read()
    scores = np.loadtxt(io.BytesIO(text), dtype=int)
    answers = [
        (make_question(3 * n + k, segment=n, system=SYSTEMS[k]), score)
        for (n, k), score in np.ndenumerate(scores)
    ]
    cells = read_cells(build_ratings("ratings", answers, t_test=("FWD", "BT")))
    assert [float(cell["value"]) for cell in cells.values()] == pytest.approx(
        [
            *scores.mean(axis=0),
            stats.f_oneway(*scores.T).pvalue,
            stats.ttest_ind(*scores.T[1:]).pvalue,
        ],
        rel=1e-9,
        abs=0,
    )


def test_real_raters_give_scikit_learns_kappas(ratings):
    """Scores out of 100 are cut into five. The adequacy scores stand for a rater's repeats."""
    first, again = (
        np.array(
            [row[4:8] for row in list(csv.reader(path.read_text().splitlines()))[1:]], dtype=float
        )
        for path in (ratings / "fa-en.fl.annot.raw.csv", ratings / "fa-en.ad.annot.raw.csv")
    )
    grades = np.minimum(np.array([first, again]) // 20 + 1, 5)
    answers = [
        (make_question(number, rater=rater, segment=n, is_repeat=bool(repeat)), int(grade))
        for number, ((repeat, n, rater), grade) in enumerate(np.ndenumerate(grades))
        if not np.isnan(grade)
    ]

    def expected(a, b):
        both = ~np.isnan(a + b)
        return cohen_kappa_score(a[both], b[both])

    within = [expected(grades[0, :, rater], grades[1, :, rater]) for rater in range(4)]
    between = np.mean([expected(a, b) for a, b in combinations(grades[0].T, 2)])
    cells = read_cells(build_ratings("agreement", answers, raters=4))
    assert [float(cell["value"]) for cell in cells.values()] == pytest.approx([*within, between])


def judge_fluency(grades, sentence_count, rater_count, trained=()):
    """Return the finding on fluency. `grades` has each system's lower grade, of two."""
    answers = [
        (make_question(number, rater=segment % rater_count, segment=segment, system=system), grade)
        for number, (segment, system) in enumerate(product(range(sentence_count), grades))
        for grade in [grades[system] + (segment % (2 + list(grades).index(system)) == 0)]
    ]
    directory = build_ratings("ratings", answers, systems=list(grades))
    source = ReportTable(
        kind="ratings",
        title="",
        directory=directory,
        rated_systems={system: Path(system) for system in grades},
        baseline_seeds=[
            Path(system) for system in ("Baseline", "Baseline.seed2", "Baseline.seed3")
        ],
        trained_systems={
            system: TrainedSystem(trainings_key=system, reference="Baseline") for system in trained
        },
    )
    findings = evaluate_claims({"table2": read_evidence(source)})
    return next(finding for finding in findings if "more fluent than" in finding.rule.claim)


GRADES = {"Baseline": 3, "BT": 4, "FWD": 1}


@pytest.mark.parametrize(("sentence_count", "rater_count"), [(1, 1), (5, 1), (5, 4), (40, 1)])
def test_too_few_ratings_give_no_verdict(sentence_count, rater_count):
    finding = judge_fluency(GRADES, sentence_count, rater_count)
    assert (finding.verdict, finding.reason[:15]) == ("inconclusive", "Too few ratings")
    assert finding.effect.value > 2
    assert (finding.interval is None) == (sentence_count < 10)


def test_ratings_of_trained_systems_need_ratings_of_further_seeds():
    assert judge_fluency(GRADES, 40, 2).verdict == "supported"
    finding = judge_fluency(GRADES, 40, 2, trained=GRADES)
    assert (finding.verdict, "not measured" in finding.reason) == ("inconclusive", True)
    finding = judge_fluency(GRADES | {"Baseline.seed2": 3, "Baseline.seed3": 3}, 40, 2, GRADES)
    assert (finding.verdict, finding.noise.seed_count) == ("supported", 3)
