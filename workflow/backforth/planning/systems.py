"""An experiment's systems: a model or someone's output, then any number of post-editors."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from backforth.config.systems import SystemConfig
from backforth.config.training import Decoding
from backforth.config.validation import ConfigPath, make_config_error, require_known
from backforth.planning.models import ModelPlanner
from backforth.planning.pretrained import is_pretrained_name
from backforth.specs.evaluation import AlignSpec, ScoreInput, ScoreSpec
from backforth.specs.models import CommandSpec, ModelSpec, TranslateSpec
from backforth.text.languages import find_missing_extra, get_default_tokenizer

# As a system's base, the references themselves: clean text for a post-editor.
REFERENCE = "reference"

Outputs = dict[str, ScoreInput]


class SystemPlanner:
    def __init__(self, models: ModelPlanner) -> None:
        # The planners of further seeds: of all systems, and of at least the Baseline.
        self.replicas: Sequence[SystemPlanner] = ()
        self.baseline_replicas: Sequence[SystemPlanner] = ()
        self.models, self.texts = models, models.texts
        self.experiment, self.graph = models.texts.experiment, models.texts.graph
        self.named: dict[str, ScoreSpec] = {}
        # The scores of the references, and of what post-editors made of them.
        self.reference_scores: set[Path] = set()
        if REFERENCE in self.experiment.models:
            raise make_config_error(
                (*self.texts.config_path, "models", REFERENCE), "this name is reserved."
            )
        for name, system in self.experiment.systems.items():
            self.named[name] = self.plan_system(system, (*self.texts.config_path, "systems", name))

    @cached_property
    def baseline(self) -> str | None:
        """The system named Baseline, or else the first that is one trained model."""
        names = [
            name
            for name, system in self.experiment.systems.items()
            if system.base in self.experiment.models and not system.post_edit
        ]
        return "Baseline" if "Baseline" in names else next(iter(names), None)

    def get_seed_name(self, name: str, offset: int) -> str:
        return f"{name}.seed{self.texts.seed + offset}" if offset else name

    def get_baseline_seeds(self) -> dict[str, ScoreSpec]:
        """Return the Baseline's scores at each seed, by the name of their link."""
        return {
            self.get_seed_name(self.baseline, offset): planner.named[self.baseline]
            for offset, planner in enumerate([self, *self.baseline_replicas])
            if self.baseline
        }

    def plan_system(self, system: SystemConfig, config_path: ConfigPath) -> ScoreSpec:
        score, base = self.plan_scoring(self._plan_outputs(system, config_path)), system.base
        if base == REFERENCE or (
            base in self.named and self.named[base].directory in self.reference_scores
        ):
            self.reference_scores.add(score.directory)
        return score

    def plan_scoring(self, outputs: Outputs, languages: tuple[str, str] | None = None) -> ScoreSpec:
        languages = languages or self.experiment.languages
        tokenize = self.experiment.tokenize or get_default_tokenizer(languages[1])
        if cause := find_missing_extra(tokenize):
            raise make_config_error((*self.texts.config_path, "tokenize"), cause)
        return self.graph.add(ScoreSpec(outputs=outputs, languages=languages, tokenize=tokenize))

    def plan_decoding(self, model: ModelSpec, texts: dict[str, Path]) -> dict[str, Path]:
        """Decode all `texts` in one job, since loading a model costs more than decoding one."""
        ordered = sorted(set(texts.values()))
        decoding = Decoding(beam=self.experiment.beam)
        command = model if isinstance(model, CommandSpec) else None
        spec = self.graph.add(
            TranslateSpec(
                model=model.directory, texts=tuple(ordered), decoding=decoding, command=command
            )
        )
        return {name: spec.get_output_path(ordered.index(text)) for name, text in texts.items()}

    def make_score_inputs(self, outputs: dict[str, Path]) -> Outputs:
        tests = self.texts.labelled_tests
        return {
            name: ScoreInput(test_set=tests[name].directory, output=text)
            for name, text in outputs.items()
        }

    def get_test_texts(self, language: str) -> dict[str, Path]:
        return {name: test.get_text_path(language) for name, test in self.texts.tests.items()}

    def get_model(self, name: str, config_path: ConfigPath, *, post_editor: bool) -> ModelSpec:
        models = self.experiment.models
        valid_names = [key for key in models if bool(models[key].post_editor) == post_editor]
        if post_editor:
            require_known(config_path, "post-editor", name, valid_names)
            return self.models.named[name]
        if not is_pretrained_name(name):
            names = [*valid_names, *self.models.imported, *self.named, REFERENCE]
            require_known(config_path, "translation model or earlier system", name, names)
        return self.models.plan_existing_model(name, self.experiment.languages, config_path)

    def _plan_outputs(self, system: SystemConfig, config_path: ConfigPath) -> Outputs:
        base_outputs = self._plan_base_outputs(system, config_path)
        if not system.post_edit:
            if system.only:
                raise make_config_error(
                    (*config_path, "only"), "this limits post-editing, and there is no post_edit."
                )
            return base_outputs
        if any(base.only for base in base_outputs.values()):
            raise make_config_error(
                (*config_path, "base"), "this system is already post-edited on one portion."
            )
        texts = {name: base.output for name, base in base_outputs.items()}
        for index, editor in enumerate(system.post_edit):
            model = self.get_model(editor, (*config_path, "post_edit", index), post_editor=True)
            texts = self.plan_decoding(model, texts)
        return {
            name: ScoreInput(
                test_set=base.test_set,
                output=texts[name],
                only=system.only,
                unedited=base.output if system.only else None,
            )
            for name, base in base_outputs.items()
        }

    def _plan_base_outputs(self, system: SystemConfig, config_path: ConfigPath) -> Outputs:
        if bool(system.base) == bool(system.outputs):
            raise make_config_error(config_path, "give either `base` or `outputs`.")
        if system.base in self.named:
            return self.named[system.base].outputs
        if system.base == REFERENCE:
            return self.make_score_inputs(self.get_test_texts(self.experiment.languages[1]))
        if system.base:
            model = self.get_model(system.base, (*config_path, "base"), post_editor=False)
            return self.make_score_inputs(
                self.plan_decoding(model, self.get_test_texts(self.experiment.languages[0]))
            )
        aligned = {}
        for test, source in system.outputs.items():
            key = (*config_path, "outputs", test)
            require_known(key, "test set of this experiment named", test, self.texts.tests)
            corpus = self.texts.sources.resolve_text(
                "submission", source, self.experiment.languages, key
            )
            spec = AlignSpec(output=corpus.sides[0], test_set=self.texts.tests[test].directory)
            aligned[test] = self.graph.add(spec).text
        return self.make_score_inputs(aligned)
