"""How `backforth translate` batches its input."""

import os

from backforth.cli.translate import _read_batches
from support.jobs import write_file


def test_a_file_is_one_batch_across_chunks(monkeypatch):
    monkeypatch.setattr("backforth.text.io.CHUNK_BYTES", 16)
    lines = [f"line {number}" for number in range(100)]
    with write_file("input", lines).open("rb", buffering=0) as stream:
        assert [list(batch) for batch in _read_batches(stream)] == [lines]


def test_an_idle_pipe_ends_a_batch_and_keeps_a_partial_line():
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as stream:
        batches = _read_batches(stream)
        os.write(writer, b"one\ntw")
        assert list(next(batches)) == ["one"]
        os.write(writer, b"o\nthree")
        os.close(writer)
        assert [list(batch) for batch in batches] == [["two", "three"]]
