"""Convert a study to the spec of its report."""

from backforth.config import tables
from backforth.paths import SHIPPED
from backforth.planning.study import Study
from backforth.planning.systems import SystemPlanner
from backforth.specs.data import DemoCorpusSpec
from backforth.specs.models import ExportSpec, TrainSpec
from backforth.specs.report import (
    ExperimentSummary,
    ReportSpec,
    ReportTable,
    TrainedSystem,
    TrainingSummary,
)
from backforth.specs.tables import RaterPagesSpec, RatingsSpec
from backforth.store.keys import compute_key
from backforth.utils.files import compute_digest


def _describe_scale(study: Study) -> str:
    if any(isinstance(spec, DemoCorpusSpec) for spec in study.graph.jobs.values()):
        return "A demo on generated data, not a reproduction"
    if study.is_full_scale:
        return "Both papers' experiments, at full scale"
    if any(table.published for table in study.tables.values()):
        return "A smaller or changed version of the papers' experiments, not a reproduction"
    if not any(isinstance(spec, TrainSpec) for spec in study.graph.jobs.values()):
        return "Translations scored by original language"
    return "The papers' methods on this study's own data"


def _describe_experiment(study: Study, systems: SystemPlanner) -> ExperimentSummary:
    texts = systems.texts
    models = systems.models.get_models_by_name().items()
    names = {model.trained: name for name, model in models if isinstance(model, ExportSpec)}
    return ExperimentSummary(
        texts={
            kind: (sorted(corpus.name for corpus in cleaned.corpora), sample.directory)
            for kind, (cleaned, sample) in texts.corpora.items()
        },
        bitext_lines=systems.experiment.bitext_lines,
        tests=systems.experiment.tests,
        languages=systems.experiment.languages,
        systems=list(systems.named),
        seeds=systems.experiment.seeds,
        trainings=[
            TrainingSummary(
                name=name,
                directory=directory,
                checkpoints=spec.checkpoints,
                parameters=study.costs.count_parameters(directory),
            )
            for directory, name in names.items()
            if isinstance(spec := study.graph.jobs[directory], TrainSpec)
        ],
    )


def _describe_systems(study: Study, systems: SystemPlanner) -> dict[str, TrainedSystem]:
    """Return the trained systems of an experiment, by score directory name."""
    scores = systems.named | systems.get_baseline_seeds()
    controls = {
        system: control
        for table, by_system in study.controls.items()
        if study.experiments[getattr(study.config.tables[table], "experiment", "")] is systems
        for system, control in by_system.items()
    }
    trained = {}
    for name, score in scores.items():
        ancestors = study.graph.get_ancestors([score.directory])
        if trainings := sorted(job.key for job in ancestors if isinstance(job, TrainSpec)):
            config = systems.experiment.systems.get(name)
            reference = name if name in controls.values() else controls.get(name, systems.baseline)
            if config and config.post_edit and config.base in scores:
                reference = config.base
            trained[score.directory.name] = TrainedSystem(
                trainings_key=compute_key(trainings),
                reference=scores.get(reference or name, score).directory,
            )
    return trained


def _describe_table(
    study: Study, name: str, trained: dict[str, dict[str, TrainedSystem]]
) -> ReportTable:
    config, spec = study.config.tables[name], study.tables[name]
    table = ReportTable(
        kind=config.kind,
        title=spec.title,
        directory=spec.directory,
        is_figure=spec.is_figure,
        waits_for_ratings=isinstance(spec, RatingsSpec) and bool(spec.waits_for),
        comparison=spec.comparison,
    )
    if isinstance(config, tables.RatingsTable | tables.AgreementTable):
        spec = study.tables[config.raters]
        config = study.config.tables[config.raters]
    experiment = getattr(config, "experiment", None)
    names = getattr(config, "experiments", [experiment])
    pairs = (" to ".join(study.config.experiments[name].languages) for name in names)
    table = table.copy_with(language_pair=", ".join(dict.fromkeys(pairs)))
    if not experiment:
        return table
    seeds, systems = study.experiments[experiment].get_baseline_seeds(), trained[experiment]
    return table.copy_with(
        baseline_seeds=[score.directory for score in seeds.values()],
        replicas=[replica.directory for replica in study.table_replicas[name]],
        controls=study.controls.get(name, {}),
        rated_systems=spec.systems if isinstance(spec, RaterPagesSpec) else {},
        trained_systems={d.name: systems[d.name] for d in spec.dependencies if d.name in systems},
    )


def plan_report(study: Study) -> ReportSpec:
    trained = {
        name: _describe_systems(study, systems) for name, systems in study.experiments.items()
    }
    return ReportSpec(
        results=str(study.results),
        scale=_describe_scale(study),
        is_full_scale=study.is_full_scale,
        description=study.config.description,
        experiments={
            name: _describe_experiment(study, systems)
            for name, systems in study.experiments.items()
        },
        tables={name: _describe_table(study, name, trained) for name in study.tables},
        digests=[
            compute_digest(SHIPPED / f)
            for f in ("resources/claims.yaml", "workflow/report/report.html")
        ],
    )
