"""Build a COMET checkpoint with random weights, and print its scores of the samples on stdin.

This runs in COMET's environment. Usage: tiny_comet.py DIRECTORY
"""

import json
import string
import sys
from pathlib import Path

import pytorch_lightning
import torch
import yaml
from comet.models import RegressionMetric
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import XLMRobertaConfig, XLMRobertaTokenizerFast

directory = Path(sys.argv[1])
encoder = str(directory / "encoder")
pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁", *string.ascii_letters]
tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
XLMRobertaTokenizerFast(tokenizer_object=tokenizer).save_pretrained(encoder)
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
XLMRobertaConfig(vocab_size=len(pieces), num_hidden_layers=1, **sizes).save_pretrained(encoder)

torch.manual_seed(0)
model = RegressionMetric(pretrained_model=encoder, hidden_sizes=[8], load_pretrained_weights=False)
settings = dict(model.hparams) | {"class_identifier": "regression_metric"}
(directory / "hparams.yaml").write_text(yaml.safe_dump(settings))
(directory / "checkpoints").mkdir()
checkpoint = {
    "state_dict": model.state_dict(),
    "hyper_parameters": settings,
    "pytorch-lightning_version": pytorch_lightning.__version__,
}
torch.save(checkpoint, directory / "checkpoints/model.ckpt")

# One at a time and in the given order, unlike `predict`.
model.eval()
for sample in json.load(sys.stdin):
    print(model(**model.prepare_for_inference([sample])).score.item())
