"""Compile tables with the real pdflatex."""

import shutil
import subprocess

import pytest


def compile_latex(tables, directory, packages="booktabs,graphicx"):
    """Typeset the LaTeX sources `tables` in one document, and return pdflatex's log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    lines = [r"\documentclass{article}", rf"\usepackage{{{packages}}}", r"\begin{document}"]
    lines += [f"{table}\\clearpage" for table in tables]
    (directory / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True)
    assert process.returncode == 0, process.stdout.decode(errors="replace")[-2000:]
    return (directory / "paper.log").read_text(errors="replace")
