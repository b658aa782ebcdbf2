"""The peers for the pretrained benchmarks: English to German with T5, at beam 4.

Usage: python t5_peers.py transformers|ctranslate2 MODEL < TEXT > OUTPUT
"""

import os
import sys
from itertools import batched

lazy import ctranslate2
lazy from sentencepiece import SentencePieceProcessor
lazy from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

PREFIX = "translate English to German: "
BATCH_LINES, BEAM, MAX_LENGTH = 32, 4, 300


def translate_with_transformers(name: str, lines: list[str]) -> list[str]:
    """In batches of similar length, and with the search settings of T5's own config."""
    tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=True)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, local_files_only=True)
    outputs = {}
    by_length = sorted(lines, key=lambda line: len(tokenizer.tokenize(line)))
    for batch in batched(by_length, BATCH_LINES, strict=False):
        inputs = tokenizer(list(batch), padding=True, return_tensors="pt")
        ids = model.generate(**inputs, num_beams=BEAM, max_length=MAX_LENGTH, early_stopping=True)
        outputs |= zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
    return [outputs[line] for line in lines]


def translate_with_ctranslate2(directory: str, lines: list[str]) -> list[str]:
    """With the int8 model of CTranslate2's own converter."""
    tokenizer = SentencePieceProcessor(f"{directory}/spiece.model")
    translator = ctranslate2.Translator(
        directory, inter_threads=os.process_cpu_count(), intra_threads=1
    )
    results = translator.translate_batch(
        [[*pieces, "</s>"] for pieces in tokenizer.encode(lines, out_type=str)],
        beam_size=BEAM,
        max_batch_size=1024,
        batch_type="tokens",
        max_decoding_length=MAX_LENGTH,
    )
    return tokenizer.decode([result.hypotheses[0] for result in results])


if __name__ == "__main__":
    peer, model = sys.argv[1:]
    translate = (
        translate_with_transformers if peer == "transformers" else translate_with_ctranslate2
    )
    print(*translate(model, [PREFIX + line.strip() for line in sys.stdin]), sep="\n")
