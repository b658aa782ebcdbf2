"""An experiment's test sets, cleaned corpora and vocabulary."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from backforth.config.corpora import BitextOrigin, Filters, MonolingualFilters, TextSource
from backforth.config.models import ModelConfig, SyntheticConfig
from backforth.config.schema import Experiment
from backforth.config.validation import (
    ConfigPath,
    format_config_path,
    make_config_error,
    require_known,
)
from backforth.planning.graph import JobGraph
from backforth.planning.held_out import alias_to_earlier_form
from backforth.planning.origins import (
    plan_bitext_labels,
    plan_detected_test_set,
    requests_detection,
)
from backforth.planning.sources import SourceResolver
from backforth.specs.data import (
    CleanSpec,
    Corpus,
    OverlapSpec,
    SampleSpec,
    Source,
    TestSetSpec,
    TextSpec,
)
from backforth.specs.models import VocabularySpec
from backforth.store.keys import compute_key
from backforth.text.io import read_lines
from backforth.text.languages import UNSPACED_ALPHABETS, find_language, get_script, lacks_spaces


def _build_filters(settings: BaseModel, languages: tuple[str, ...]) -> Filters:
    unspaced = tuple(n for n, language in enumerate(languages) if lacks_spaces(language))
    # Two Han characters are about one word. The other scripts have no such constant.
    center_ratio = len(set(languages)) == 2 and any(
        get_script(language) in UNSPACED_ALPHABETS for language in languages
    )
    return Filters(**settings.model_dump(), unspaced=unspaced, center_ratio=center_ratio)


def _has_synonyms(origin: Source, languages: tuple[str, str]) -> bool:
    labels = {line.strip().lower() for line in read_lines(origin.path)}
    other_labels = labels - {language.lower() for language in languages}
    return any(find_language(label, languages) is not None for label in other_labels)


class CorpusPlanner:
    def __init__(
        self,
        experiment: Experiment,
        config_path: ConfigPath,
        seed: int,
        sources: SourceResolver,
        graph: JobGraph,
    ) -> None:
        self.experiment, self.config_path, self.seed = experiment, config_path, seed
        self.sources, self.graph = sources, graph
        self._check_languages()
        self.tests = self._plan_test_sets(experiment.tests, "tests")
        if experiment.dev:
            self.plan_test_set(experiment.dev, (*config_path, "dev"))
        default = [*filter(None, [experiment.dev]), *experiment.tests]
        held_out = default if experiment.held_out is None else experiment.held_out
        self.held_out = {
            name: graph.add(alias_to_earlier_form(test))
            for name, test in self._plan_test_sets(held_out, "held_out").items()
        }
        self._bitext_filters = _build_filters(experiment.bitext_filters, experiment.languages)
        # By label: a cleaned corpus, and the sample of it that is used.
        self.corpora: dict[str, tuple[CleanSpec, TextSpec]] = {}
        if experiment.bitext:
            self.corpora["bitext"] = (self.bitext, self.bitext)
        self.cleaned = {
            language: self._plan_monolingual(
                language, settings.corpora, (*config_path, "monolingual", language, "corpora")
            )
            for language, settings in experiment.monolingual.items()
        }
        self.monolingual = {language: self._plan_sample(language) for language in self.cleaned}
        for language, sample in self.monolingual.items():
            self.corpora[f"monolingual {language}"] = (self.cleaned[language], sample)
        self.labelled_tests = {
            name: self.plan_test_set(name, config_path, labelled=True) for name in experiment.tests
        }
        self.bitext_labels = plan_bitext_labels(self)

    @cached_property
    def dev(self) -> TestSetSpec:
        config_path = (*self.config_path, "dev")
        if not self.experiment.dev:
            raise make_config_error(config_path, "this is required to train or import a model.")
        return self.plan_test_set(self.experiment.dev, config_path)

    @cached_property
    def training_dev(self) -> TestSetSpec:
        return self.graph.add(alias_to_earlier_form(self.dev))

    @cached_property
    def bitext(self) -> CleanSpec:
        languages, config_path = self.experiment.languages, (*self.config_path, "bitext")
        if not self.experiment.bitext:
            raise make_config_error(config_path, "this is required to train a model.")
        corpora = (
            self.sources.resolve_bitext(value, languages, (*config_path, index))
            for index, value in enumerate(self.experiment.bitext)
        )
        return self._plan_cleaning(languages, corpora, self._bitext_filters)

    @cached_property
    def vocabulary(self) -> VocabularySpec:
        return self.graph.add(
            VocabularySpec(
                texts=tuple(map(self.bitext.get_text_path, self.experiment.languages)),
                size=self.experiment.vocabulary,
                lines=self.experiment.vocabulary_lines,
            )
        )

    def _check_languages(self) -> None:
        languages = self.experiment.languages
        if languages[0] == languages[1]:
            raise make_config_error(
                (*self.config_path, "languages"), "the two languages must differ."
            )
        for key in ("monolingual", "replace"):
            for language in getattr(self.experiment, key):
                require_known((*self.config_path, key, language), "language", language, languages)

    def _plan_test_sets(self, names: list[str], key: str) -> dict[str, TestSetSpec]:
        return {
            name: self.plan_test_set(name, (*self.config_path, key, n))
            for n, name in enumerate(names)
        }

    def plan_test_set(
        self, name: str, config_path: ConfigPath, *, labelled: bool = False
    ) -> TestSetSpec:
        """Only scoring reads the `labelled` form, so that correcting an origin retrains nothing."""
        languages, user_sets = self.experiment.languages, self.experiment.test_sets
        require_known(
            config_path, "test set", name, [*user_sets, *self.sources.list_names("test", languages)]
        )
        if name not in user_sets:
            source, reference = self.sources.resolve_name("test", name, languages, config_path)
            return self.graph.add(TestSetSpec(languages=languages, sides=(source, reference)))
        test_config, config_path = user_sets[name], (*self.config_path, "test_sets", name)
        reference, *more = (
            self.sources.resolve_file(path, (*config_path, "reference"))
            for path in test_config.reference
        )
        files = {
            key: self.sources.resolve_file(path, (*config_path, key))
            for key, path in test_config
            if isinstance(path, str) and not (key == "origin" and requests_detection(path))
        }
        origin = files.get("origin") if labelled else None
        test = self.graph.add(
            TestSetSpec(
                languages=languages,
                sides=(files["source"], reference),
                more_references=tuple(more),
                origin=origin,
                has_origin_synonyms=_has_synonyms(origin, languages) if origin else False,
                documents=files.get("documents") if labelled else None,
            )
        )
        if labelled and requests_detection(test_config.origin):
            return plan_detected_test_set(self, test, (*config_path, "origin"))
        return test

    def _plan_cleaning(
        self, languages: tuple[str, ...], corpora: Iterable[Corpus], filters: Filters
    ) -> CleanSpec:
        held_out = {
            test.get_text_path(language)
            for test in self.held_out.values()
            for language in test.languages
        }
        held_out |= {
            test.other_references for test in self.held_out.values() if test.more_references
        }
        replace = self.experiment.replace
        return self.graph.add(
            CleanSpec(
                languages=languages,
                corpora=tuple(sorted(corpora, key=compute_key)),  # Order must not affect the key.
                filters=filters,
                held_out=tuple(sorted(held_out)),
                replace={
                    language: dict(sorted(replace[language].items()))
                    for language in languages
                    if language in replace
                },
                seed=self.seed,
            )
        )

    def get_monolingual_filters(self, language: str, sides: int = 1) -> Filters:
        """Return the length filters, which also apply to round trips of the text."""
        filters = _build_filters(self.experiment.monolingual[language].filters, (language,) * sides)
        return filters.copy_with(drop_wrong_language=False)

    def is_dev(self, test: str) -> bool:
        return bool(self.experiment.dev) and self.tests[test].directory == self.dev.directory

    def check_direction(self, direction: tuple[str, str], config_path: ConfigPath) -> None:
        if sorted(direction) != sorted(self.experiment.languages):
            raise make_config_error(
                (*config_path, "languages"), "these must be the experiment's, in either order."
            )

    def get_direction(self, model: ModelConfig, config_path: ConfigPath) -> tuple[str, str]:
        direction = model.languages or self.experiment.languages
        self.check_direction(direction, config_path)
        return direction

    def plan_precomputed_corpus(self, value: dict[str, Any], config_path: ConfigPath) -> CleanSpec:
        if keys := value.keys() & BitextOrigin.model_fields:
            raise make_config_error((*config_path, min(keys)), "only a `bitext` takes origins.")
        corpus = self.sources.resolve_bitext(value, self.experiment.languages, config_path)
        return self._plan_cleaning(self.experiment.languages, [corpus], self._bitext_filters)

    def plan_size_check(self, lines: int, text: Path, language: str, setting: str) -> SampleSpec:
        """A job that fails if a cleaned text is shorter."""
        return self.graph.add(
            SampleSpec(
                languages=(language,), whole=text, lines=lines, setting=setting, check_only=True
            )
        )

    def _plan_monolingual(
        self, language: str, values: list[TextSource], config_path: ConfigPath
    ) -> CleanSpec:
        corpora = (
            self.sources.resolve_text("monolingual", value, (language,), (*config_path, index))
            for index, value in enumerate(values)
        )
        settings = self.experiment.monolingual.get(language)
        filters = settings.filters if settings else MonolingualFilters()
        return self._plan_cleaning((language,), corpora, _build_filters(filters, (language,)))

    def plan_generator_input(
        self, synthetic: SyntheticConfig, language: str, config_path: ConfigPath
    ) -> Path:
        """Return the text in `language` that the generator of `synthetic` translates."""
        if not synthetic.monolingual:
            return self.get_monolingual_text(language, (*config_path, "method"))
        cleaned = self._plan_monolingual(
            language, synthetic.monolingual, (*config_path, "monolingual")
        )
        sample: TextSpec = cleaned
        if synthetic.lines:
            sample = self.graph.add(
                SampleSpec(
                    languages=(language,),
                    whole=cleaned.get_text_path(language),
                    lines=synthetic.lines,
                    setting=format_config_path((*config_path, "lines")),
                )
            )
        if (cleaned, sample) not in self.corpora.values():
            label = f"monolingual {language} of {format_config_path(config_path[3:])}"
            self.corpora[label] = (cleaned, sample)
        return sample.get_text_path(language)

    def _plan_sample(self, language: str) -> TextSpec:
        settings = self.experiment.monolingual
        lines = settings[language].lines
        if lines == "all" or (lines == "equal" and len(settings) == 1):
            return self.cleaned[language]
        equal_to: tuple[Path, ...] = ()
        if lines == "equal":
            (other,) = set(settings) - {language}
            if settings[other].lines == "equal":
                equal_to = tuple(
                    self.cleaned[side].get_text_path(side) for side in sorted(settings)
                )
            else:
                equal_to = (self._plan_sample(other).get_text_path(other),)
        return self.graph.add(
            SampleSpec(
                languages=(language,),
                whole=self.cleaned[language].get_text_path(language),
                lines=None if lines == "equal" else lines,
                equal_to=equal_to,
                setting=format_config_path((*self.config_path, "monolingual", language, "lines")),
            )
        )

    def plan_overlap(self, name: str) -> OverlapSpec:
        texts = [sample for _, sample in self.corpora.values()]
        return self.graph.add(
            OverlapSpec(
                test={
                    side: self.tests[name].get_text_path(side) for side in self.experiment.languages
                },
                training=tuple(
                    spec.get_text_path(side) for spec in texts for side in spec.languages
                ),
                replace=self.experiment.replace,
            )
        )

    def get_monolingual_text(self, language: str, config_path: ConfigPath) -> Path:
        if language not in self.monolingual:
            raise make_config_error(config_path, f"this needs {language} text under `monolingual`.")
        return self.monolingual[language].get_text_path(language)
