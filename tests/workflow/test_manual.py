"""The manual's commands. test_own_study.py follows its own page."""

import re
import shlex
import shutil

import pytest
import yaml

from backforth.config.load import PAPERS_CONFIG, merge_configs, read_config
from backforth.config.schema import Config
from backforth.planning.study import Study
from support import manual
from support.project import DEAD_MIRROR, ROOT

WITH_DATA = ("own-study", "europarl")
BLOCKS = [
    b for page in manual.PAGES if page.stem not in WITH_DATA for b in manual.read_code_blocks(page)
]
COMMANDS = sorted(
    {
        c
        for kind, text in BLOCKS
        if kind == "sh"
        for c in text.splitlines()
        if "benchmarks/" not in text
    }
)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_is_accepted_and_plans_its_work(line, tmp_path):
    """As a dry run, where it would download, train or install."""
    command = line.partition("  #")[0].strip()
    program, *rest = shlex.split(command)
    for name in ("Snakefile", "Makefile", "workflow", "profiles", "config", "benchmarks", "envs"):
        (tmp_path / name).symlink_to(ROOT / name)
    if program == "snakemake" or [program, *rest[:1]] == ["backforth", "run"]:
        if "conda" in command and not shutil.which("conda"):
            pytest.skip("needs conda")
        output_text = manual.run_shell(
            f"{command} -n --quiet rules --config mirror={DEAD_MIRROR}", tmp_path
        )
        assert "Job stats" in output_text
    elif program == "make":
        assert manual.run_shell(f"{command} --dry-run", tmp_path)
    elif program == "backforth":
        assert manual.run_shell(command, tmp_path)
    else:
        assert re.match(r"\. \.venv/|pip install ", command), "test_packaging.py installs"


@pytest.mark.parametrize("text", [text for kind, text in BLOCKS if kind == "yaml"])
def test_a_config_example_fits_the_papers_config(text):
    assert Study(merge_configs(read_config(PAPERS_CONFIG), yaml.safe_load(text))).tables


@pytest.mark.parametrize("page", ["europarl", "pytorch"])
def test_the_europarl_studies_are_planned(wmt, tmp_path, page):
    shutil.copytree(ROOT / "benchmarks/europarl", tmp_path / "benchmarks/europarl")
    blocks = manual.read_code_blocks(ROOT / f"docs/{page}.md")
    commands = next(text for _, text in blocks if "prepare.py" in text)
    dry_run = f"{commands.replace('DATA', str(wmt.parent)).strip()} -n"
    assert "Job stats" in manual.run_shell(dry_run, tmp_path)


def test_every_key_is_in_the_reference():
    schemas = Config.model_json_schema()
    keys = {key for schema in (schemas, *schemas["$defs"].values()) for key in schema["properties"]}
    reference = (ROOT / "config/README.md").read_text() + (ROOT / "docs/tables.md").read_text()
    in_code = " ".join(re.findall(r"`([^`\n]+)`", reference))
    assert keys - set(re.findall(r"\w+", in_code)) == set()


def test_the_readme_shows_the_shipped_first_example():
    assert ("text", (ROOT / "config/t5.yaml").read_text()) in manual.read_code_blocks(
        manual.PAGES[0]
    )


def test_relative_links_resolve():
    for page in manual.PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
