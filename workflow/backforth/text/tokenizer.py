"""Text to piece ids and back. Engines see only ids, so no character is special to them."""

import json
import re
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
lazy import tokenizers

# The reserved pieces with which the provenance tagger starts a translation.
ORIGIN_TAGS = ("<from-source>", "<from-target>")

# Marian expects these two ids.
END, UNKNOWN = 0, 1
FILLER = "<filler>"
# Control symbols: no text encodes to them, and they decode to nothing.
RESERVED = [FILLER, "<back>", "<forward>", *ORIGIN_TAGS] + [
    f"<spare{number}>" for number in range(3)
]
SPACE_MARK = "\u2581"
# Beside the source's SentencePiece file, in a model with its own token list, such as OPUS-MT's.
TARGET_VOCABULARY, TOKENS = "target.spm", "tokens.json"
# In a fine-tuned multilingual model, the name of the target language's token.
TARGET_LANGUAGE = "<target-language>"
_LANGUAGE_TOKEN = re.compile(r"(>>\w+<<) ?")
_LINE_BREAKS = str.maketrans("\n\r", "  ")
_NOT_TEXT = frozenset({"", TARGET_LANGUAGE, *RESERVED})


def _load_processor(file: Path, threads: int) -> SentencePieceProcessor:
    return SentencePieceProcessor(model_proto=file.read_bytes(), num_threads=threads)


class Tokenizer:
    def __init__(self, file: Path, threads: int = 1) -> None:
        self._processor = _load_processor(file, threads)
        self.size: int = self._processor.get_piece_size()

    def get_id(self, piece: str) -> int:
        return int(self._processor.piece_to_id(piece))

    def get_names(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(self.size))))

    @cached_property
    def starts_word(self) -> NDArray[np.bool_]:
        return np.array([name.startswith(SPACE_MARK) for name in self.get_names()])

    def encode(self, lines: list[str]) -> list[list[int]]:
        encoded: list[list[int]] = self._processor.encode(lines)
        for index, line in enumerate(lines):
            if SPACE_MARK in line:
                encoded[index] = self._encode_with_space_mark(line)
        return encoded

    def encode_targets(self, lines: list[str]) -> list[list[int]]:
        return self.encode(lines)

    def get_training_prefix(self) -> list[int]:
        """Return the ids that start each source line of a training."""
        return []

    def split_prefix(self, ids: list[int], default: list[int]) -> tuple[list[int], list[int]]:
        """Return the line's own language token, or else `default`, and the rest of the line."""
        return default, ids

    def _encode_with_space_mark(self, line: str) -> list[int]:
        """SentencePiece would read its own mark as a space, so encode the mark as bytes."""
        placeholder, *mark = (self.get_id(f"<0x{byte:02X}>") for byte in f"\n{SPACE_MARK}".encode())
        ids = self._processor.encode(line.replace(SPACE_MARK, "\n"))
        return [part for piece in ids for part in (mark if piece == placeholder else [piece])]

    def decode(self, encoded: list[list[int]]) -> list[str]:
        return list(self._processor.decode(encoded)) if encoded else []

    def decode_lines(self, encoded: list[list[int]]) -> list[str]:
        """Decode a model's outputs, in which byte pieces can encode a line break."""
        return [text.translate(_LINE_BREAKS).strip() for text in self.decode(encoded)]


class _TokenListTokenizer(Tokenizer):
    """Its ids are indices in a list of tokens, in which a token that is not text is null."""

    def __init__(self, tokens: Path) -> None:
        self._tokens: list[str] = [token or "" for token in json.loads(tokens.read_bytes())]
        self._ids = {token: id_ for id_, token in enumerate(self._tokens)}
        self._unknown_id, self.size = self._ids.get("<unk>", UNKNOWN), len(self._tokens)

    def get_id(self, piece: str) -> int:
        return self._ids.get(piece, self._unknown_id)

    def get_names(self) -> list[str]:
        return self._tokens

    def _get_pieces(self, ids: list[int]) -> list[str]:
        return [piece for id_ in ids if (piece := self._tokens[id_]) not in _NOT_TEXT]


class OpusMtTokenizer(_TokenListTokenizer):
    """For a model with a SentencePiece file for each language, and a separate token list."""

    def __init__(self, source: Path, target: Path, tokens: Path, threads: int = 1) -> None:
        super().__init__(tokens)
        self._processor, self._target = (_load_processor(f, threads) for f in (source, target))

    def _encode(self, processor: SentencePieceProcessor, lines: list[str]) -> list[list[int]]:
        return [list(map(self.get_id, pieces)) for pieces in processor.encode(lines, out_type=str)]

    def encode(self, lines: list[str]) -> list[list[int]]:
        """A language token at the start of a line, such as >>fra<<, stays whole."""
        encoded = self._encode(self._processor, lines)
        for index, match in enumerate(map(_LANGUAGE_TOKEN.match, lines)):
            if match and match[1] in self._ids:
                (rest,) = self._encode(self._processor, [match.string[match.end() :]])
                encoded[index] = [self._ids[match[1]], *rest]
        return encoded

    def get_training_prefix(self) -> list[int]:
        return [self._ids[TARGET_LANGUAGE]] if TARGET_LANGUAGE in self._ids else []

    def split_prefix(self, ids: list[int], default: list[int]) -> tuple[list[int], list[int]]:
        has_token = ids and _LANGUAGE_TOKEN.fullmatch(self._tokens[ids[0]])
        return (ids[:1], ids[1:]) if has_token else (default, ids)

    def encode_targets(self, lines: list[str]) -> list[list[int]]:
        return self._encode(self._target, lines)

    def decode(self, encoded: list[list[int]]) -> list[str]:
        # A piece that only the source model has keeps its space mark.
        texts = (self._target.decode_pieces(self._get_pieces(ids)) for ids in encoded)
        return [text.replace(SPACE_MARK, " ") for text in texts]


class JsonTokenizer(_TokenListTokenizer):
    """For a model with a file of the `tokenizers` library."""

    def __init__(self, file: Path, tokens: Path) -> None:
        super().__init__(tokens)
        self._backend = tokenizers.Tokenizer.from_file(str(file))
        self._backend.no_truncation()
        self._backend.no_padding()

    def encode(self, lines: list[str]) -> list[list[int]]:
        """A special token in the text, such as </s>, is unknown."""
        encodings = self._backend.encode_batch_fast(lines, add_special_tokens=False)
        tokens, unknown_id = self._tokens, self._unknown_id
        return [[id_ if tokens[id_] else unknown_id for id_ in line.ids] for line in encodings]

    def decode(self, encoded: list[list[int]]) -> list[str]:
        return [self._backend.decoder.decode(self._get_pieces(ids)) for ids in encoded]


def open_tokenizer(file: Path, threads: int = 1) -> Tokenizer:
    """Open a SentencePiece file, with the token list beside it if there is one."""
    if (tokens := file.with_name(TOKENS)).exists():
        return OpusMtTokenizer(file, file.with_name(TARGET_VOCABULARY), tokens, threads)
    return Tokenizer(file, threads)
