import re
import shutil

from backforth.report.rules import read_rules
from backforth.text.io import write_lines
from support.browser import start_browser
from support.latex import compile_latex
from support.project import read_tsv


def read_claims(results):
    return {row["claim"]: row for row in read_tsv(results / "claims.tsv")}


def test_the_demos_findings(demo):
    rows = read_claims(demo / "results/demo")
    row = rows["Back-translation beats forward translation on the reverse portion"]
    assert row["verdict"] == "supported"
    assert 0 < float(row["ci_low"]) < float(row["effect"]) < float(row["ci_high"])
    not_run = [claim for claim, row in rows.items() if row["verdict"] == "not run"]
    assert len(not_run) == 3
    assert all("waits for people's ratings" in rows[claim]["reason"] for claim in not_run)
    assert all("not a reproduction" in row["scale"] for row in rows.values())


def test_the_papers_own_figures_meet_each_rule(demo):
    rows = read_claims(demo / "results/demo")
    for rule in (rule for rules in read_rules().values() for rule in rules):
        if rows[rule.claim]["verdict"] != "not run":
            assert rule.bounds[0] < float(rows[rule.claim]["published"]) < rule.bounds[1], (
                rule.claim
            )


def test_the_page_is_one_file_that_leads_with_its_scale(demo):
    page = (demo / "results/demo/report.html").read_text()
    assert re.search("<h1>(.*)</h1>", page)[1] == "A demo on generated data, not a reproduction"
    assert set(re.findall(r'(?:src|href)="(data:|.)', page)) == {"data:", "#"}
    assert page.count("<img") >= 10
    assert "<mark>" in page


def test_every_table_compiles_and_every_figure_is_a_pdf(demo, tmp_path):
    results = demo / "results/demo"
    tables = [file.read_text() for file in results.rglob("*.tex")]
    assert len(tables) > 20
    assert len({re.search(r"\\label\{tab:(.+)\}", table)[1] for table in tables}) == len(tables)
    compile_latex(tables, tmp_path)
    image_count = (results / "report.html").read_text().count("<img")
    assert [file.read_bytes()[:4] for file in results.rglob("*.pdf")] == [b"%PDF"] * image_count


def test_the_report_shows_what_has_finished_and_starts_nothing(study):
    name = "<script>$x^{$"
    study.edit_experiment(systems={name: "fwd"})
    more = {"kind": "bleu", "experiment": "fr-en", "rows": ["Baseline", name]}
    study.edit({"tables": {"more": more}})
    assert study.run_and_list_stages("results/report.html") == []
    unfinished = (study / "results/report.html").read_text().partition("Not built yet")[2]
    assert ("<code>more</code>" in unfinished, "table1" in unfinished) == (True, False)
    study.run()
    page = (study / "results/report.html").read_text()
    assert ("Not built yet" in page, "<script>" in page, "&lt;script&gt;" in page) == (0, 0, 1)


def test_noise_seeds_are_built_by_the_default_target_alone(study):
    study.edit_experiment(noise_seeds=1)
    assert study.run_and_list_stages("results/table1.tsv", "results/report.html") == []
    claim = "Forward translation gains nothing on the reverse portion"
    before = read_claims(study / "results")[claim]
    assert (before["verdict"], "not measured yet" in before["reason"]) == ("inconclusive", True)
    assert study.run_and_list_stages().count("train") == 1
    after = read_claims(study / "results")[claim]
    assert (after["effect"], after["noise_seeds_used"]) == (before["effect"], "2")
    assert float(after["ci_low"]) < float(before["ci_low"])


def test_external_scores_are_read_for_every_seed(study):
    table = {"kind": "bleu", "experiment": "fr-en", "rows": ["Baseline"]}
    study.edit({"tables": {"table1": table, "comet": table | {"scores_in": "comet"}}})
    study.edit_experiment(seeds=2).run("results/table1.tsv")
    shutil.copytree(study / "results/fr-en/outputs", study / "comet")
    write_lines(study / "comet/Baseline/test.scores", ["0.5"] * 60)
    refusal = study.run("results/comet.tsv", fails=True).output_text
    assert "comet/Baseline.seed2/test.scores is missing" in refusal
    write_lines(study / "comet/Baseline.seed2/test.scores", ["0.9"] * 60)
    study.run("results/comet.tsv")
    assert read_tsv(study / "results/comet.tsv")[0]["test"] == "0.7 ± 0.2828"


def test_wide_tables_keep_their_labels_in_view(demo, tmp_path):
    scroll_and_list_hidden_labels = """
        return [...document.querySelectorAll(".scroll")].filter((box) => {
            box.scrollTo(box.scrollWidth, box.scrollHeight);
            const getRectangle = (selector) => box.querySelector(selector).getBoundingClientRect();
            const { left, top } = box.getBoundingClientRect();
            return getRectangle("[scope=row]").left < left - 1 || getRectangle("th").top < top - 1;
        }).length
    """
    count_cut_tables = """
        return [...document.querySelectorAll(".scroll")]
            .filter((box) => box.scrollWidth > box.clientWidth).length
    """
    # Figures have text of 10 pt.
    get_smallest_figure_text = """
        return Math.min(...[...document.images].map((i) => 40 / 3 * i.width / i.naturalWidth))
    """
    with start_browser("chromium", tmp_path) as browser:
        run_script, page = browser.driver.execute_script, demo / "results/demo/report.html"
        browser.open(page, 390, 664)
        assert browser.is_visible(".tally")
        assert run_script(count_cut_tables) > 0
        assert run_script(scroll_and_list_hidden_labels) == 0
        assert run_script("return document.documentElement.scrollWidth") <= 390
        assert run_script(get_smallest_figure_text) >= 11
        browser.open(page, 1920, 1000)
        assert run_script(count_cut_tables) == 0
        assert run_script("return document.documentElement.scrollWidth") <= 1920
