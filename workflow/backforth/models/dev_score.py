"""BLEU or chrF of a checkpoint on the dev set, for `stop_on`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sacrebleu import BLEU, CHRF

from backforth.config.runtime import Context
from backforth.config.training import Decoding
from backforth.engines.base import get_engine
from backforth.specs.models import TrainSpec
from backforth.text.languages import lacks_spaces
from backforth.text.token_ids import find_mix_files, read_ids
from backforth.text.tokenizer import open_tokenizer


def compute_dev_score(spec: TrainSpec, weights: Path, context: Context) -> float:
    """Decode greedily, and score the detokenized text."""
    tokenizer = open_tokenizer(spec.vocabulary)
    sources, references = map(read_ids, find_mix_files(spec.dev))
    with TemporaryDirectory(dir=context.scratch) as scratch:
        context = replace(context, scratch=Path(scratch), gpus=min(context.gpus, 1))
        decoder = get_engine(spec.recipe.engine).load_decoder(weights, tokenizer.size, context)
        outputs = decoder.decode(sources, Decoding(beam=1), spec.seed)
    tokenize = "char" if lacks_spaces(spec.languages[1]) else "13a"
    metric = CHRF() if spec.recipe.stop_on == "chrf" else BLEU(tokenize=tokenize, force=True)
    hypotheses = tokenizer.decode_lines(outputs)
    return float(metric.corpus_score(hypotheses, [tokenizer.decode_lines(references)]).score)
