"""Jobs that validate corpus sizes, test sets and outputs before any training starts."""

from collections.abc import Iterator

from backforth.config.validation import format_config_path
from backforth.planning.corpora import CorpusPlanner
from backforth.specs.evaluation import AlignSpec
from backforth.store.keys import JobSpec


def plan_early_checks(texts: CorpusPlanner) -> Iterator[JobSpec]:
    experiment = texts.experiment
    source, target = experiment.languages
    yield from texts.monolingual.values()
    yield from texts.labelled_tests.values()
    for name, system in experiment.systems.items():
        for test, output in system.outputs.items():
            if output.file and test in texts.tests:
                key = (*texts.config_path, "systems", name, "outputs", test)
                file = texts.sources.resolve_file(output.file, key)
                yield texts.graph.add(AlignSpec(output=file, test_set=texts.tests[test].directory))
    if lines := experiment.bitext_lines:
        yield texts.plan_size_check(
            lines,
            texts.bitext.get_text_path(source),
            source,
            format_config_path((*texts.config_path, "bitext_lines")),
        )
    for name, model in experiment.models.items():
        config_path = (*texts.config_path, "models", name)
        if editor := model.post_editor:
            text = texts.get_monolingual_text(target, (*config_path, "post_editor"))
            setting = f"{format_config_path((*config_path, 'post_editor'))} with dev_lines"
            yield texts.plan_size_check(
                experiment.dev_lines + (editor.lines or 1), text, target, setting
            )
        for index, added in enumerate(model.add):
            setting_path = (*config_path, "add", index)
            language = texts.get_direction(model, config_path)[added.method == "back"]
            if added.corpus:
                text = texts.plan_precomputed_corpus(
                    added.corpus, (*setting_path, "corpus")
                ).get_text_path(language)
            elif added.lines or added.monolingual:
                text = texts.plan_generator_input(added, language, setting_path)
            else:
                continue
            yield texts.plan_size_check(
                added.lines or 1, text, language, format_config_path((*setting_path, "lines"))
            )
