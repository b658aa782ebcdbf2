"""An experiment's models: generators, synthetic corpora, translators and post-editors."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from backforth.config.corpora import Noise
from backforth.config.models import ModelConfig, PostEditorConfig, SyntheticConfig
from backforth.config.recipes import apply_overrides
from backforth.config.training import MAX_PIECES, Decoding, TrainingConfig
from backforth.config.validation import ConfigPath, locate_errors, make_config_error, require_known
from backforth.engines.base import get_engine
from backforth.planning.checks import plan_early_checks
from backforth.planning.corpora import CorpusPlanner
from backforth.planning.origins import plan_bitext_components
from backforth.planning.pretrained import (
    is_pretrained_name,
    plan_command,
    plan_fine_tuning,
    plan_import,
    plan_pretrained,
)
from backforth.planning.translation import plan_corpus_translation
from backforth.specs.data import MixComponent, MixSpec
from backforth.specs.models import (
    ExportSpec,
    InitialModelSpec,
    ModelSpec,
    TokenizerSpec,
    TrainSpec,
)
from backforth.text.languages import lacks_spaces

_SHAPE = (
    "type",
    "embedding",
    "hidden",
    "encoder_layers",
    "decoder_layers",
    "heads",
    "pre_norm",
    "activation",
)

Direction = tuple[str, str]


class _Start(NamedTuple):
    weights: Path
    vocabulary: TokenizerSpec


class ModelPlanner:
    """The models of one training seed."""

    def __init__(
        self,
        texts: CorpusPlanner,
        architectures: dict[str, TrainingConfig],
        seed: int,
        names: Iterable[str] | None = None,
    ) -> None:
        """Plan the models `names`, by default all, and those that they depend on."""
        self.texts, self._graph, self._seed = texts, texts.graph, seed
        self._experiment = experiment = texts.experiment
        self._architectures = architectures
        self._source, self._target = experiment.languages
        self._beam = Decoding(beam=experiment.synthetic_beam)
        apply_overrides(
            architectures["rnn"].model_dump(), experiment.training, (*texts.config_path, "training")
        )
        self._checks = list(plan_early_checks(texts))
        engine = architectures["transformer-base"].engine
        self.imported: dict[str, ModelSpec] = {
            **{name: plan_import(name, texts, engine) for name in experiment.marian_models},
            **{name: plan_command(name, texts) for name in experiment.commands},
        }
        self.generators: dict[tuple[str, Direction], ModelSpec] = {}
        # Models that tables add: language models and taggers.
        self.for_analysis: dict[str, ExportSpec] = {}
        # The training mix of each model, by the model's directory.
        self.mixes: dict[Path, MixSpec] = {}
        self.named: dict[str, ExportSpec] = {}
        self._planning_stack: list[str] = []
        for name in experiment.models if names is None else names:
            self._plan_named_model(name, texts.config_path)

    def get_models_by_name(self) -> dict[str, ModelSpec]:
        generators = {
            f"generator-{name.replace('/', '--')}-{'-'.join(direction)}": model
            for (name, direction), model in self.generators.items()
            if model is not self.named.get(name)
        }
        return {**generators, **self.for_analysis, **self.imported, **self.named}

    def get_recipe(
        self,
        architecture: str,
        config_path: ConfigPath,
        types: tuple[str, ...] = ("transformer", "rnn"),
    ) -> TrainingConfig:
        candidates = (name for name, recipe in self._architectures.items() if recipe.type in types)
        require_known(config_path, f"{' or '.join(types)} architecture", architecture, candidates)
        base = self._architectures[architecture].model_dump()
        return apply_overrides(
            base, self._experiment.training, (*self.texts.config_path, "training")
        )

    def plan_mix(
        self,
        parts: list[MixComponent],
        max_pieces: int = MAX_PIECES,
        vocabulary: Path | None = None,
    ) -> MixSpec:
        vocabulary, seed = vocabulary or self.texts.vocabulary.file, self._seed
        return self._graph.add(
            MixSpec(parts=tuple(parts), vocabulary=vocabulary, max_pieces=max_pieces, seed=seed)
        )

    def _plan_training(
        self,
        direction: Direction,
        recipe: TrainingConfig,
        parts: list[MixComponent],
        dev: list[MixComponent],
        start_from: _Start | None = None,
    ) -> ExportSpec:
        tokenizer = start_from.vocabulary if start_from else self.texts.vocabulary
        with locate_errors(self.texts.config_path):
            get_engine(recipe.engine).check_recipe(recipe, tokenizer.size)
        vocabulary, data = tokenizer.file, self.plan_mix(parts, recipe.max_pieces, tokenizer.file)
        train = TrainSpec(
            languages=direction,
            recipe=recipe,
            vocabulary=vocabulary,
            data=data.directory,
            dev=self.plan_mix(dev, vocabulary=vocabulary).directory,
            seed=self._seed,
            start_from=start_from.weights if start_from else None,
        )
        self._graph.add(train, after=self._checks)
        model = ExportSpec(
            languages=direction,
            engine=recipe.engine,
            trained=train.directory,
            max_pieces=recipe.max_pieces,
            vocabulary=vocabulary,
            dev=train.dev,
        )
        self.mixes[model.directory] = data
        return self._graph.add(model)

    def plan_model_without_bitext(
        self,
        direction: Direction,
        recipe: TrainingConfig,
        parts: list[MixComponent],
        lines: int | None = None,
    ) -> ExportSpec:
        """Hold out the first `dev_lines` of each part: the dev set is another kind of text."""
        dev_lines = self._experiment.dev_lines
        return self._plan_training(
            direction,
            recipe,
            [part.model_copy(update={"skip": dev_lines, "lines": lines}) for part in parts],
            [part.model_copy(update={"lines": dev_lines}) for part in parts],
        )

    def _plan_translator(
        self,
        direction: Direction,
        recipe: TrainingConfig,
        parts: list[MixComponent],
        start_from: _Start | None = None,
    ) -> ExportSpec:
        (source, target), dev = direction, self.texts.training_dev
        dev_pairs = MixComponent(source=dev.get_text_path(source), target=dev.get_text_path(target))
        return self._plan_training(direction, recipe, parts, [dev_pairs], start_from)

    def plan_existing_model(
        self, name: str, direction: Direction, config_path: ConfigPath
    ) -> ModelSpec:
        """Return the translation model `name`: trained here, imported or pretrained."""
        if is_pretrained_name(name):
            return plan_pretrained(name, direction, self.texts, config_path)
        model = self.imported.get(name) or self._plan_named_model(name, config_path)
        if model.languages != direction:
            raise make_config_error(
                config_path, f"'{name}' does not translate {' to '.join(direction)}."
            )
        return model

    def plan_generator(self, name: str, direction: Direction, config_path: ConfigPath) -> ModelSpec:
        """`name` is an existing model, or an architecture to train on the bitext."""
        generator: ModelSpec
        if name in self._architectures and name not in self.imported:
            model = ModelConfig(architecture=name)
            parts = plan_bitext_components(self.texts, direction, model, config_path)
            generator = self._plan_translator(direction, self.get_recipe(name, config_path), parts)
        else:
            names = [*self._architectures, *self.imported, *self._experiment.models]
            if not is_pretrained_name(name):
                require_known(config_path, "architecture or model", name, names)
            generator = self.plan_existing_model(name, direction, config_path)
        self.generators[name, direction] = generator
        return generator

    def _plan_synthetic_pair(
        self, synthetic: SyntheticConfig, direction: Direction, config_path: ConfigPath
    ) -> tuple[Path, Path]:
        """Return the source text and the target text."""
        source, target = direction
        if synthetic.corpus and not (synthetic.generator or synthetic.monolingual):
            pairs = self.texts.plan_precomputed_corpus(synthetic.corpus, (*config_path, "corpus"))
            return pairs.get_text_path(source), pairs.get_text_path(target)
        if synthetic.corpus or not synthetic.generator:
            raise make_config_error(
                config_path, "give either `generator`, with or without `monolingual`, or `corpus`."
            )
        back = synthetic.method == "back"
        direction = (target, source) if back else direction
        generator = self.plan_generator(synthetic.generator, direction, (*config_path, "generator"))
        original = self.texts.plan_generator_input(synthetic, direction[0], config_path)
        top_k = synthetic.top_k if synthetic.decoding == "top-k" else None
        decoding = self._beam if synthetic.decoding == "beam" else Decoding(beam=None, top_k=top_k)
        translation = plan_corpus_translation(self.texts, generator, original, decoding, self._seed)
        return (translation, original) if back else (original, translation)

    def plan_synthetic_component(
        self,
        synthetic: SyntheticConfig,
        config_path: ConfigPath,
        direction: Direction | None = None,
    ) -> MixComponent:
        direction = direction or self._experiment.languages
        source, target = self._plan_synthetic_pair(synthetic, direction, config_path)
        noise = synthetic.noise and synthetic.noise.model_dump()
        return MixComponent(
            source=source,
            target=target,
            lines=synthetic.lines,
            repeats=synthetic.repeats,
            noise=Noise(**noise, by_piece=lacks_spaces(direction[0])) if noise else None,
            source_tag=f"<{synthetic.method}>" if synthetic.tagged else None,
        )

    def plan_round_trip_generators(
        self, editor: PostEditorConfig, config_path: ConfigPath
    ) -> tuple[ModelSpec, ModelSpec]:
        forward = self.plan_generator(
            editor.generator, (self._source, self._target), (*config_path, "generator")
        )
        back = self.plan_generator(
            editor.back_generator or editor.generator,
            (self._target, self._source),
            (*config_path, "back_generator"),
        )
        return back, forward

    def _plan_post_editor(
        self, editor: PostEditorConfig, recipe: TrainingConfig, config_path: ConfigPath
    ) -> ExportSpec:
        original = text = self.texts.get_monolingual_text(self._target, config_path)
        for generator in self.plan_round_trip_generators(editor, config_path):
            text = plan_corpus_translation(self.texts, generator, text, self._beam, self._seed)
        source, target = (original, text) if editor.reverse else (text, original)
        pairs = MixComponent(
            source=source,
            target=target,
            filters=self.texts.get_monolingual_filters(self._target, 2),
        )
        return self.plan_model_without_bitext(
            (self._target, self._target), recipe, [pairs], editor.lines
        )

    def _plan_start(
        self, name: str, recipe: TrainingConfig, direction: Direction, config_path: ConfigPath
    ) -> tuple[_Start, TrainingConfig]:
        """A model that was trained elsewhere brings its own vocabulary and shape."""
        if name in self.imported or is_pretrained_name(name):
            existing = self.plan_existing_model(name, direction, config_path)
            initial, shape = plan_fine_tuning(name, existing, self.texts, config_path)
            recipe = apply_overrides(recipe.model_dump(), shape, config_path)
            return _Start(initial.directory / "model.npz", initial), recipe
        model = self._plan_named_model(name, config_path)
        train = self._graph.jobs[model.trained]
        assert isinstance(train, TrainSpec)
        vocabulary = self._graph.jobs[train.vocabulary.parent]
        assert isinstance(vocabulary, TokenizerSpec)
        if isinstance(vocabulary, InitialModelSpec):
            self.plan_existing_model(name, direction, config_path)
            recipe = recipe.copy_with(**{key: getattr(train.recipe, key) for key in _SHAPE})
        if any(getattr(train.recipe, key) != getattr(recipe, key) for key in _SHAPE):
            raise make_config_error(
                config_path, f"'{name}' has another shape, so its weights do not fit."
            )
        return _Start(model.directory / "model.npz", vocabulary), recipe

    def _plan_named_model(self, name: str, config_path: ConfigPath) -> ExportSpec:
        """`config_path` is the key that refers to the model."""
        require_known(config_path, "model", name, self._experiment.models)
        if name in self._planning_stack:
            cycle = " needs ".join(
                [*self._planning_stack[self._planning_stack.index(name) :], name]
            )
            raise make_config_error(config_path, f"the models form a cycle: {cycle}.")
        if name not in self.named:
            self._planning_stack.append(name)
            self.named[name] = self._plan_model(name, self._experiment.models[name])
            self._planning_stack.pop()
        return self.named[name]

    def _plan_model(self, name: str, model: ModelConfig) -> ExportSpec:
        config_path = (*self.texts.config_path, "models", name)
        recipe = self.get_recipe(model.architecture, (*config_path, "architecture"))
        if model.post_editor is None:
            direction = self.texts.get_direction(model, config_path)
            parts = plan_bitext_components(self.texts, direction, model, config_path) + [
                self.plan_synthetic_component(synthetic, (*config_path, "add", n), direction)
                for n, synthetic in enumerate(model.add)
            ]
            start = None
            if model.start_from:
                start_path = (*config_path, "start_from")
                start, recipe = self._plan_start(model.start_from, recipe, direction, start_path)
            return self._plan_translator(direction, recipe, parts, start)
        if model != ModelConfig(architecture=model.architecture, post_editor=model.post_editor):
            raise make_config_error(
                config_path, "a post-editor takes no key but architecture and post_editor."
            )
        return self._plan_post_editor(model.post_editor, recipe, (*config_path, "post_editor"))
