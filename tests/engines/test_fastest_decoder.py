"""The choice between PyTorch and CTranslate2. Both run on the CPU, against a simulated clock."""

import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import pytest

from backforth.config.training import Decoding
from backforth.engines.ctranslate2.decoder import Transformer
from backforth.engines.pytorch import engine as pytorch
from backforth.models import fastest_decoder, translator
from backforth.models.model_directory import read_metadata, write_metadata
from support.jobs import make_context
from support.project import generate_sentences

pytest.importorskip("torch", reason="needs the `pytorch` extra")

SOURCES = [pair.fr for pair in generate_sentences("fr", 30, "unseen")]


@pytest.fixture
def model(finished_study):
    directory = shutil.copytree(finished_study / "results/fr-en/models/baseline", Path("model"))
    write_metadata(directory, read_metadata(directory).model_copy(update={"engine": "pytorch"}))
    return directory


def test_on_a_cpu_pytorch_samples_only_where_ctranslate2_would_reject(model):
    def get_decoder_type(**decoding):
        arguments = read_metadata(model), 2000, Decoding(**decoding), make_context()
        return type(translator.load_decoder(model, *arguments, bulk=True))

    assert get_decoder_type(beam=None) is pytorch.Decoder
    assert get_decoder_type(beam=None, top_k=10) is get_decoder_type(beam=4) is Transformer


@pytest.mark.parametrize(
    ("ctranslate2_seconds", "line_count", "expected"),
    [
        (5, 30, ["ctranslate2", "pytorch", "ctranslate2"]),
        (9, 30, ["ctranslate2", "pytorch", "pytorch"]),
        (None, 30, ["ctranslate2", "pytorch"]),
        (5, 10, ["pytorch"]),
    ],
    ids=["faster", "within noise", "fails", "short input"],
)
def test_bulk_text_on_a_gpu_takes_the_faster_decoder(
    model, monkeypatch, ctranslate2_seconds, line_count, expected
):
    loads, references, clock, cpu = [], [], [], make_context()

    def instrument(name, seconds, decoder):
        assert not any(reference() for reference in references), "two decoders are loaded"
        loads.append(name)
        if seconds is None:
            raise RuntimeError("no kernel image is available")
        references.append(weakref.ref(decoder))
        clock[:] = [seconds, 0]
        return decoder

    def load_ctranslate2(path, _, **options):
        return instrument("ctranslate2", ctranslate2_seconds, Transformer(path, cpu, **options))

    def load_pytorch(path, size, _, load=pytorch.load_decoder, **options):
        return instrument("pytorch", 10, load(path, size, cpu, **options))

    def translate(context):
        instance = translator.Translator(model, Decoding(beam=1), [1], context, bulk=True)
        return list(instance.translate(SOURCES[:line_count]))

    expected_outputs = translate(cpu)
    monkeypatch.setattr(translator, "Transformer", load_ctranslate2)
    monkeypatch.setattr(pytorch, "load_decoder", load_pytorch)
    monkeypatch.setattr(fastest_decoder, "perf_counter", clock.pop)
    monkeypatch.setattr(fastest_decoder, "MIN_LINES", 20)
    assert translate(replace(cpu, gpus=1)) == expected_outputs
    assert loads == expected
