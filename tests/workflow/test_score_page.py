"""The page and the LaTeX of `backforth score`, in Chromium and pdflatex."""

from pathlib import Path

import pytest

from backforth.cli.main import main
from support.browser import start_browser
from support.jobs import write_file
from support.latex import compile_latex
from support.project import generate_sentences

MARKUP = '<img src=x onerror="document.title=1"> 50% & _$'
NAMES = [f"{MARKUP}{'long' * 12}", "b#1", "система"]
LABELS = ["<b>news", "so_cial"]


@pytest.fixture
def latex(tmp_path, monkeypatch, capsys):
    """Write page.html, and return the LaTeX. Names, labels and texts have special characters."""
    monkeypatch.chdir(tmp_path)
    pairs = generate_sentences("fr", 40, "page")
    reference = [f"{pair.en} <i>x</i>" for pair in pairs]
    short = [" ".join(line.split()[:3]) for line in reference]
    write_file("source", [f"{pair.fr} <i>x</i>" for pair in pairs])
    write_file("reference", reference)
    write_file("labels", [LABELS[0]] * 20 + [LABELS[1]] * 20)
    outputs = reference[:20] + short[20:], short[:20] + reference[20:], short
    for name, lines in zip(NAMES, outputs, strict=True):
        write_file(name, lines)
    inputs = ["--source=source", "--reference=reference", "--split-by=labels"]
    main(["score", *inputs, "--format=latex", "--report=page.html", *NAMES])
    return capsys.readouterr().out


def test_the_latex_compiles(latex, tmp_path):
    assert r"\textbf{100.00}" in latex
    assert "Overfull" not in compile_latex([latex], tmp_path)


@pytest.mark.usefixtures("latex")
def test_the_page_shows_text_as_text_and_fits_a_phone(tmp_path):
    with start_browser("chromium", tmp_path) as browser:
        browser.open(Path("page.html"), width=390)
        run_script = browser.driver.execute_script
        assert run_script("return document.querySelectorAll('img, i, script').length") == 0
        assert run_script("return document.documentElement.scrollWidth") <= 390
        assert "The ranking changes between <b>news and so_cial" in browser.get_text(".conclusion")
        assert browser.get_text(".chart .first li") == NAMES[0]
        assert browser.get_text(".chart .last li") == NAMES[1]
        assert browser.get_text("h3") == f"On <b>news: {NAMES[0]} over {NAMES[1]}"
        assert browser.get_text(".better mark").endswith("<i>x</i>")
