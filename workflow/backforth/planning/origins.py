"""Plan the origin labels of test sets and bitexts. Only what uses a label depends on it."""

from pathlib import Path

from backforth.config.corpora import BitextOrigin
from backforth.config.models import ModelConfig
from backforth.config.validation import (
    ConfigPath,
    locate_errors,
    make_config_error,
    require_known,
    validate_config,
)
from backforth.data.bitext_files import locate_column
from backforth.specs.data import (
    DetectOriginSpec,
    LabelBitextSpec,
    LabelledCorpus,
    MixComponent,
    SelectOriginSpec,
    Source,
    TestSetSpec,
    TextSpec,
)
from backforth.store.keys import compute_key
from backforth.text.tokenizer import ORIGIN_TAGS
lazy from backforth.planning.corpora import CorpusPlanner


def requests_detection(origin: str | None) -> bool:
    """A file named `detect` is read as any other."""
    return origin == "detect" and not Path(origin).is_file()


def _get_sides(text: TextSpec) -> tuple[Path, Path]:
    source, target = map(text.get_text_path, text.languages)
    return source, target


def _get_native_texts(texts: CorpusPlanner, config_path: ConfigPath) -> tuple[Path, Path]:
    languages = texts.experiment.languages
    if set(languages) - set(texts.cleaned):
        raise make_config_error(
            config_path, f"`detect` needs {' and '.join(languages)} text under `monolingual`."
        )
    source, target = (texts.cleaned[language].get_text_path(language) for language in languages)
    return source, target


def plan_detected_test_set(
    texts: CorpusPlanner, test: TestSetSpec, config_path: ConfigPath
) -> TestSetSpec:
    detection = DetectOriginSpec(
        test_set=test.directory,
        monolingual=_get_native_texts(texts, config_path),
        bitext=_get_sides(texts.bitext) if texts.experiment.bitext else (),
    )
    return texts.graph.add(test.copy_with(origin=Source(file=texts.graph.add(detection).labels)))


def _resolve_labels(
    texts: CorpusPlanner, sides: tuple[Source, ...], options: BitextOrigin, config_path: ConfigPath
) -> Source | None:
    if options.origin_column is None:
        if options.origin is None or requests_detection(options.origin):
            return None
        return texts.sources.resolve_file(options.origin, (*config_path, "origin"))
    if options.origin:
        raise make_config_error(config_path, "give either `origin` or `origin_column`.")
    with locate_errors((*config_path, "origin_column")):
        return locate_column(sides[0], options.origin_column)


def plan_bitext_labels(texts: CorpusPlanner) -> LabelBitextSpec | None:
    """Return None if no corpus of the bitext has origins."""
    languages = texts.experiment.languages
    corpora: list[LabelledCorpus] = []
    monolingual: tuple[Path, ...] = ()
    for index, value in enumerate(texts.experiment.bitext):
        config_path = (*texts.config_path, "bitext", index)
        settings = {key: item for key, item in value.items() if key in BitextOrigin.model_fields}
        options = validate_config(BitextOrigin, settings, config_path)
        if options != BitextOrigin():
            sides = texts.sources.resolve_bitext(value, languages, config_path).sides
            labels = _resolve_labels(texts, sides, options, config_path)
            if labels is None:
                monolingual = _get_native_texts(texts, (*config_path, "origin"))
            corpora.append(LabelledCorpus(sides=sides, origins=labels))
    if not corpora:
        return None
    return texts.graph.add(
        LabelBitextSpec(
            languages=languages,
            bitext=_get_sides(texts.bitext),
            corpora=tuple(sorted(corpora, key=compute_key)),
            replace=texts.bitext.replace,
            monolingual=monolingual,
        )
    )


def plan_bitext_components(
    texts: CorpusPlanner, direction: tuple[str, str], model: ModelConfig, config_path: ConfigPath
) -> list[MixComponent]:
    """Return the pairs of the bitext that `model` trains on."""

    def make_component(text: TextSpec, **fields: object) -> MixComponent:
        source, target = map(text.get_text_path, direction)
        return MixComponent(source=source, target=target, repeats=model.bitext_repeats).copy_with(
            **fields
        )

    origin, lines = model.bitext_origin or model.tag_origin, texts.experiment.bitext_lines
    if not origin:
        return [make_component(texts.bitext, lines=lines)]
    if model.bitext_origin and model.tag_origin:
        raise make_config_error(config_path, "give either `bitext_origin` or `tag_origin`.")
    config_path = (*config_path, "tag_origin" if model.tag_origin else "bitext_origin")
    require_known(config_path, "language", origin, direction)
    if not (labels := texts.bitext_labels):
        raise make_config_error(
            config_path, "this needs a corpus of `bitext` with `origin` or `origin_column`."
        )
    selected = SelectOriginSpec(
        languages=labels.languages,
        bitext=labels.bitext,
        labels=labels.labels,
        origin=origin,
        lines=lines,
    )
    texts.graph.add(selected)
    if model.bitext_origin:
        return [make_component(selected)]
    return [
        make_component(selected, source_tag=ORIGIN_TAGS[direction.index(origin)]),
        make_component(texts.graph.add(selected.copy_with(inverted=True))),
    ]
