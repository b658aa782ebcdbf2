"""A user's command as a translator."""

import shlex
import sys
from pathlib import Path

import pytest

from backforth.config.training import Decoding
from backforth.errors import BackforthError
from backforth.models import command as command_module
from backforth.specs.models import CommandSpec, TranslateSpec
from backforth.store.user_files import hash_user_file
from backforth.text.io import read_lines
from support.jobs import execute_job, write_file

# It logs each request, and misbehaves on line "d" if the file `fault` says so.
SCRIPT = """
import pathlib, sys
lines = sys.stdin.read().removesuffix("\\n").split("\\n")
fault = pathlib.Path("fault").read_text() if "d" in lines else ""
print(*lines, sep="|", file=open("requests", "a"))
if fault == "exit":
    sys.exit("quota exceeded")
print(*[line.upper() for line in lines] + ["Hope this helps!"] * (fault == "extra"), sep="\\n")
"""
LINES = ["a", "", "b\u2028b", "a", "c", "d", "e"]


def make_translate_spec(batch_lines=2, **options):
    command = CommandSpec(
        languages=("fr", "en"),
        program=f"{shlex.quote(sys.executable)} -I translate.py --to 'British English'",
        files=[hash_user_file(str(write_file("translate.py", SCRIPT)))],
        batch_lines=batch_lines,
    )
    execute_job(command)
    texts, decoding = [write_file("text", LINES)], Decoding(beam=4)
    return TranslateSpec(
        model=command.directory, texts=texts, decoding=decoding, command=command, **options
    )


@pytest.mark.parametrize(
    ("fault", "message"), [("exit", "quota exceeded"), ("extra", "wrote 3 lines for 2")]
)
def test_a_failed_batch_is_refused_and_only_it_is_requested_again(fault, message):
    spec = make_translate_spec()
    write_file("fault", fault)
    with pytest.raises(BackforthError, match=message):
        execute_job(spec)
    write_file("fault", "")
    execute_job(spec)
    assert list(read_lines(spec.get_output_path(0))) == [line.upper() for line in LINES]
    assert list(read_lines(Path("requests"))) == ["a|b\u2028b", "c|d", "c|d", "e"]


def test_other_shards_and_batches_reuse_the_output():
    write_file("fault", "")
    execute_job(make_translate_spec())
    requests = Path("requests").read_text()
    spec = make_translate_spec(batch_lines=5, shard=(1, 2))
    execute_job(spec)
    assert list(read_lines(spec.get_output_path(0))) == ["A", "C", "D", "E"]
    assert Path("requests").read_text() == requests


def test_stored_batches_are_not_read_again_for_each_window(monkeypatch):
    write_file("fault", "")
    reads, read_json = [], command_module.read_json
    monkeypatch.setattr(command_module, "WINDOW_LINES", 1)
    monkeypatch.setattr(
        command_module, "read_json", lambda path: reads.append(path) or read_json(path)
    )
    translator = command_module.CommandTranslator(make_translate_spec().command)
    assert list(translator.translate("abcdefa")) == list("ABCDEFA")
    assert list(read_lines(Path("requests"))) == list("abcdef")
    assert len(reads) == 6 + 1
