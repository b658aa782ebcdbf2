"""Train transformers' Marian model on the TrainingJob pickled in argv[1]; print tokens a second.

It gets bfloat16 autocast, fused attention, fused Adam, one pass an update, and batches that are
already on the device, sorted by their longer side to minimise padding. It keeps no average.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import torch
from transformers import MarianConfig, MarianMTModel

from backforth.engines.pytorch.corpus import Corpus
from backforth.engines.pytorch.sequences import Sequences

TIMED_UPDATES = 40


def build_batches(job, device):
    corpus = Corpus(job.train_files, job.checkpoint_directory / "ids-train", get_size(job))
    corpus.convert_files()
    sides = corpus.read_all(job.options.max_pieces + 1)
    order = np.argsort(np.maximum(sides[0].lengths, sides[1].lengths), kind="stable")
    numbers = sides[0].lengths[order].cumsum() // job.options.batch_words
    rng = np.random.default_rng(1)
    for number in rng.choice(numbers[-1], TIMED_UPDATES):
        source, target = (
            Sequences.upload(side.select_lines(order[numbers == number]), device) for side in sides
        )
        labels = target.pad(target.ids)
        inputs = {
            "input_ids": source.pad(source.ids),
            "attention_mask": source.get_padding_mask(),
            "decoder_input_ids": labels.roll(1, 1),
        }
        yield inputs, labels.masked_fill(~target.get_padding_mask(), -100), len(target.ids)


def get_size(job):
    return job.settings["dim-vocabs"][0]


def main():
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    device, settings = torch.device(job.device_type), job.settings
    shape = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in (
            ("layers", settings["enc-depth"]),
            ("attention_heads", settings["transformer-heads"]),
            ("ffn_dim", settings["transformer-dim-ffn"]),
        )
    }
    config = MarianConfig(
        vocab_size=get_size(job),
        d_model=settings["dim-emb"],
        activation_function="relu",
        dropout=job.options.dropout,
        scale_embedding=True,
        pad_token_id=1,
        decoder_start_token_id=0,
        use_cache=False,
        attn_implementation="sdpa",
        **shape,
    )
    with device:
        model = MarianMTModel(config).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), 1e-9, fused=True)
    batches = list(build_batches(job, device))
    # The second round is timed, as the first selects kernels for each shape.
    for _ in range(2):
        start_time = time.perf_counter()
        for inputs, labels, _ in batches:
            optimizer.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, device.type == "cuda"):
                loss = torch.nn.functional.cross_entropy(
                    model(**inputs).logits.flatten(0, 1),
                    labels.flatten(),
                    label_smoothing=job.options.label_smoothing,
                )
            loss.backward()
            optimizer.step()
        loss.item()  # Waits for the device.
    print(sum(count for *_, count in batches) / (time.perf_counter() - start_time))


if __name__ == "__main__":
    main()
