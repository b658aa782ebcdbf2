"""After a successful run, nothing under `results` may come from a superseded config."""

import sys
from pathlib import Path

from backforth.planning.replacements import remember_models
from backforth.planning.study import Study
from backforth.report.state import is_report_stale
from backforth.specs.report import ReportSpec
from backforth.store.cache import read_cache, update_cache
from backforth.store.records import is_finished
from backforth.workflow.publish import is_published, publish_table, unpublish_table, update_links
lazy from backforth.report.page import write_report


def remember_results(study: Study) -> dict[str, list[str]]:
    """Record the names of the study's tables and links, and return them with all earlier ones."""
    earlier = read_cache("published", study.results) or {}
    current = {"tables": list(study.tables), "links": list(map(str, study.get_links()))}
    names = {kind: sorted({*earlier.get(kind, ()), *current[kind]}) for kind in current}
    update_cache("published", study.results, names)
    remember_models(study)
    return names


def synchronize_results(study: Study, report: ReportSpec) -> None:
    """Replace each stale file if its job has finished, and remove it otherwise."""
    links, published = study.get_links(), remember_results(study)
    present = (path for link in {link.parent for link in links} for path in link.glob("*"))
    ours = (path for path in present if path.parent.name in ("models", "outputs"))
    for link in {*ours, *map(Path, published["links"])} - links.keys():
        if link.is_symlink():
            link.unlink(missing_ok=True)
    update_links(links)
    remember_models(study)
    for name in published["tables"]:
        prefix, table = study.results / name, study.tables.get(name)
        if not Path(f"{prefix}.history.json").exists():
            continue
        if table is None or not is_finished(table.directory):
            unpublish_table(prefix)
            print(f"Removed {prefix}.*: it was built from an earlier config.", file=sys.stderr)
        elif not is_published(table.directory, prefix):
            publish_table(table.directory, prefix)
    if any(Path(name).exists() for name in report.files) and is_report_stale(report):
        write_report(report)
