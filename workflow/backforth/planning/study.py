"""Convert a config to a graph of jobs, and to the links under `results`."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from pathlib import Path
from typing import Any

from backforth.config.load import (
    PAPERS_CONFIG,
    add_default_config,
    add_source_locations,
    merge_configs,
    read_config,
)
from backforth.config.presets import build_standard_study
from backforth.config.recipes import resolve_architectures
from backforth.config.schema import Config
from backforth.config.systems import SystemConfig
from backforth.config.tables import BleuTable, SubmissionsTable, SyntheticAnalysisTable
from backforth.config.training import TrainingConfig
from backforth.config.validation import validate_config
from backforth.planning.controls import add_controls, find_base_model
from backforth.planning.corpora import CorpusPlanner
from backforth.planning.costs import CostEstimator
from backforth.planning.graph import JobGraph
from backforth.planning.models import ModelPlanner
from backforth.planning.rounds import add_rounds
from backforth.planning.smoke_tests import plan_smoke_tests
from backforth.planning.sources import SourceResolver
from backforth.planning.systems import SystemPlanner
from backforth.planning.tables import plan_table
from backforth.specs.evaluation import PlainTextSpec
from backforth.specs.models import TrainSpec
from backforth.specs.tables import RaterPagesSpec, TableSpec
from backforth.store.keys import JobSpec

# A model with more weights is not trained on a CPU unless the config says so.
MAX_CPU_PARAMETERS = 5_000_000
_SCALE_KEYS = ("experiments", "architectures", "checksums")


def _merge_standard_study(raw: Mapping[str, Any]) -> Config:
    """Validate `tables` after the merge, since they may be partial changes to standard ones."""
    user_config = validate_config(
        Config, {key: value for key, value in raw.items() if key != "tables"}
    )
    return validate_config(
        Config,
        merge_configs(build_standard_study(user_config, resolve_architectures(user_config)), raw),
    )


def _plan_further_seed(
    texts: CorpusPlanner, recipes: dict[str, TrainingConfig], seed: int, system: str | None = None
) -> SystemPlanner:
    """Return a planner at `seed` that has no model but those of `system`."""
    experiment, texts = texts.experiment, copy(texts)
    base = find_base_model(experiment, system or "")
    systems = {system: SystemConfig(base=base)} if system else {}
    texts.experiment = experiment.model_copy(update={"systems": systems})
    return SystemPlanner(ModelPlanner(texts, recipes, seed, [base] if base else []))


def _plan_experiment(texts: CorpusPlanner, recipes: dict[str, TrainingConfig]) -> SystemPlanner:
    experiment, seed = texts.experiment, texts.seed
    first, *replicas = (
        SystemPlanner(ModelPlanner(texts, recipes, seed + offset))
        for offset in range(experiment.seeds)
    )
    first.replicas = first.baseline_replicas = replicas
    if first.baseline and not replicas:
        first.baseline_replicas = [
            _plan_further_seed(texts, recipes, seed + offset, first.baseline)
            for offset in range(1, experiment.noise_seeds + 1)
        ]
    return first


class Study:
    def __init__(self, raw: Mapping[str, Any], gpu_limit: int | None = None) -> None:
        config = _merge_standard_study(raw)
        self._recipes = resolve_architectures(config)
        config, self.controls = add_controls(add_rounds(config, self._recipes), self._recipes)
        self.config = config
        papers = read_config(PAPERS_CONFIG)
        self.is_full_scale = all(raw.get(key) == papers.get(key) for key in _SCALE_KEYS)
        self.results = Path(config.results)
        self.graph = JobGraph()
        sources = SourceResolver(config, self.graph)
        self.experiments: dict[str, SystemPlanner] = {}
        self._plain_texts: dict[str, PlainTextSpec] = {}
        for name, experiment in config.experiments.items():
            texts = CorpusPlanner(
                experiment, ("experiments", name), config.seed, sources, self.graph
            )
            self.experiments[name] = _plan_experiment(texts, self._recipes)
            self._plain_texts[name] = self.graph.add(
                PlainTextSpec(
                    tests={test: spec.directory for test, spec in texts.labelled_tests.items()},
                    source_language=experiment.languages[0],
                )
            )
        self.tables = {
            name: plan_table(name, config, self.experiments, self.graph) for name in config.tables
        }
        self.table_replicas = {name: list(self._plan_replicas(name)) for name in config.tables}
        self.costs, self.gpu_limit = CostEstimator(self.graph, config.hardware), gpu_limit
        self.uses_gpu = self._uses_gpu()
        if self.uses_gpu:
            plan_smoke_tests(self.graph, config.hardware)

    def _plan_replicas(self, name: str) -> Iterator[TableSpec]:
        """Yield table `name` at each of its `noise_seeds`."""
        table = self.config.tables[name]
        if isinstance(table, SyntheticAnalysisTable):
            texts = self.experiments[table.experiment].texts
            for offset in range(1, table.noise_seeds + 1):
                systems = _plan_further_seed(texts, self._recipes, texts.seed + offset)
                yield plan_table(name, self.config, {table.experiment: systems}, self.graph)

    def get_table_target(self, name: str) -> str:
        """Return the file under `results` that stands for a table."""
        return f"{self.results / name}{'.pdf' if self.tables[name].is_figure else '.tsv'}"

    def get_default_table_names(self) -> list[str]:
        """Return the tables that wait for nothing from the user, and are not `on_request`."""
        return [
            name
            for name, table in self.tables.items()
            if not table.waits_for and not self.config.tables[name].on_request
        ]

    def get_noise_jobs(self, table_names: Iterable[str]) -> list[Path]:
        """Return the jobs that measure training noise for these tables, which need none."""
        jobs: list[JobSpec] = []
        for name in table_names:
            jobs += self.table_replicas[name]
            table = self.config.tables[name]
            if isinstance(table, BleuTable | SubmissionsTable):
                jobs += list(self.experiments[table.experiment].get_baseline_seeds().values())[1:]
        return list(dict.fromkeys(job.directory for job in jobs))

    def _uses_gpu(self) -> bool:
        if self.config.hardware.device != "auto":
            return self.config.hardware.device == "gpu"
        trainings = (spec for spec in self.graph.jobs.values() if isinstance(spec, TrainSpec))
        has_large_model = any(
            self.costs.count_parameters(spec.directory) > MAX_CPU_PARAMETERS for spec in trainings
        )
        return has_large_model or bool(self.gpu_limit)

    def get_links(self) -> dict[Path, Path]:
        """Return the job directory that each link under `results` points to."""
        links = {}
        for name, first in self.experiments.items():
            for offset, systems in enumerate([first, *first.baseline_replicas]):
                jobs: dict[str, Mapping[str, JobSpec]] = {
                    "models": systems.models.get_models_by_name(),
                    "outputs": systems.named,
                }
                for kind, specs in jobs.items():
                    for label, spec in specs.items():
                        link = self.results / name / kind / first.get_seed_name(label, offset)
                        links[link] = spec.directory
            links[self.results / name / "tests"] = self._plain_texts[name].directory
        for name, table in self.tables.items():
            if isinstance(table, RaterPagesSpec):
                links[self.results / name] = table.directory / "pages"
        return links


def load_study(raw: Mapping[str, Any], files: list[Path], gpu_limit: int | None = None) -> Study:
    """Plan the config `raw`, which Snakemake read from `files` and --config."""
    raw, files = add_default_config(raw, files)
    if raw.get("based_on") == "papers":
        files, raw = [PAPERS_CONFIG, *files], merge_configs(read_config(PAPERS_CONFIG), raw)
    with add_source_locations(files):
        return Study(raw, gpu_limit)
