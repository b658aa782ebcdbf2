"""Names by which people tell jobs apart. They come from the config, and enter no key."""

from pathlib import Path

from backforth.planning.study import Study
from backforth.specs.models import TranslateSpec


def name_jobs(study: Study) -> dict[Path, str]:
    """Name each job after the corpus, model, system or table that it is, or else that it feeds."""
    names = {table.directory: name for name, table in study.tables.items()}
    for link, directory in study.get_links().items():
        if link.parent.name == "models" or directory not in names:
            names[directory] = f"{link.parent.parent.name} {link.name}"
    for experiment, systems in study.experiments.items():
        texts = systems.texts
        corpora = [
            *((label, spec) for label, specs in texts.corpora.items() for spec in specs),
            *([("vocabulary", texts.vocabulary)] if systems.experiment.bitext else []),
            *texts.held_out.items(),
            *texts.tests.items(),
            *texts.labelled_tests.items(),
        ]
        for name, spec in corpora:
            names.setdefault(spec.directory, f"{experiment} {name}")
    # Jobs are in dependency order, so the first consumer of a job names it last.
    inherited: dict[Path, str] = {}
    for directory, job in reversed(study.graph.jobs.items()):
        name = names.setdefault(directory, inherited.get(directory, job.get_command_name()))
        inherited |= dict.fromkeys(study.graph.get_dependencies(directory), name)
        if isinstance(job, TranslateSpec) and job.shard[1] > 1:
            names[directory] += f", shard {job.shard[0] + 1} of {job.shard[1]}"
    return names
