"""The benchmarks of a Hugging Face model: pretrained and pretrained-overhead."""

import sys
from pathlib import Path
from random import Random

import sacrebleu
from timing import BACKFORTH, CORES, Benchmark, Command, time_command
lazy from ctranslate2.converters import TransformersConverter
lazy from huggingface_hub import snapshot_download

from backforth.data.test_sets import read_test_set
from backforth.specs.data import Source
from backforth.text.io import read_lines, write_lines

MODEL = "google-t5/t5-small"
LINE_COUNT = 300 * CORES
MAX_BLEU_LOSS = 0.3


def compare_t5(directory: Path, data: Path, peer: str) -> Benchmark:
    """Both sides start from a downloaded and converted model."""
    (directory := directory / "pretrained").mkdir(exist_ok=True)
    files = (f"wmt/test-sets/en-de/newstest2018-ende-{side}.sgm" for side in ("src.en", "ref.de"))
    test_set = read_test_set(*(Source(file=data / file) for file in files))
    pairs = list(zip(test_set.source, test_set.reference, strict=True))
    pairs = Random(1).sample(pairs, min(LINE_COUNT, len(pairs)))
    text, outputs = directory / "input.en", [directory / "ours.de", directory / f"{peer}.de"]
    write_lines(text, (source for source, _ in pairs))
    ours = [*BACKFORTH, "translate", "--model", f"hf:{MODEL}", "--languages", "en-de"]
    ours += ["--beam", "4", "--device", "cpu"]
    time_command(Command(ours, directory))
    model = snapshot_download(MODEL, allow_patterns=["*.json", "*.model", "*.safetensors"])
    if peer == "ctranslate2":
        converter = TransformersConverter(model, copy_files=["spiece.model"])
        model = converter.convert(str(directory / "int8"), quantization="int8", force=True)

    def check_bleu() -> None:
        references = [[reference for _, reference in pairs]]
        own, theirs = (
            sacrebleu.corpus_bleu(list(read_lines(file)), references).score for file in outputs
        )
        print(f"BLEU: {own:.2f} against {theirs:.2f}")
        assert own >= theirs - MAX_BLEU_LOSS

    theirs = [sys.executable, Path(__file__).with_name("t5_peers.py"), peer, model]
    return Benchmark(
        peer={"transformers": "transformers.generate", "ctranslate2": "CTranslate2 in int8"}[peer],
        work=f"{len(pairs):,} lines",
        ours=[Command(ours, directory, text, outputs[0])],
        theirs=[Command(theirs, directory, text, outputs[1])],
        check=check_bleu,
    )
