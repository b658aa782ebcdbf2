"""Score segments with COMET. This runs in the environment of comet.txt, without backforth.

Usage: comet_score.py CHECKPOINT GPU_COUNT SOURCE REFERENCE OUTPUT
It prints the checkpoint's signature, and then a score for each line.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import comet
from huggingface_hub import snapshot_download

name, gpu_count, *files = sys.argv[1:]
signature = f"unbabel-comet:{comet.__version__}"
if name.startswith("hf:"):
    repository, _, revision = name.removeprefix("hf:").partition("@")
    snapshot = Path(snapshot_download(repository, revision=revision or None))
    name = str(snapshot / "checkpoints/model.ckpt")
    signature = f"model:{repository}|revision:{snapshot.name[:12]}|{signature}"
columns = [Path(file).read_bytes().decode().split("\n")[:-1] for file in files]
samples = [{"src": src, "ref": ref, "mt": mt} for src, ref, mt in zip(*columns, strict=True)]
with redirect_stdout(sys.stderr):
    model = comet.load_from_checkpoint(name)
    scores = model.predict(samples, gpus=int(gpu_count), num_workers=0, progress_bar=False).scores
print(signature, *scores, sep="\n")
