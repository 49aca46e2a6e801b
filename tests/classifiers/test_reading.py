import gzip
import io
import lzma
import random
import zipfile

import pytest

from classifiers.models import LogError
from classifiers.reading import MAX_LINE_BYTES, read_log

LOG = "-- Configuring\nsrc/größe.c:3:1: error: expected ';' before '}' token\nmake: *** [all] Error 2\n"


def read(data, **options):
    return b"".join(read_log(io.BytesIO(data), **options))


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def prefixed(prefix):
    return "".join(prefix + line for line in LOG.splitlines(keepends=True)).encode()


AS_SAVED = {
    **{name: LOG.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "cr": LOG.replace("\n", "\r").encode(),
    "no final newline": LOG.rstrip().encode(),
    "gzip": gzip.compress(LOG.encode()),
    "gzipped utf-16": gzip.compress(LOG.encode("utf-16")),
    "zip": zipped({"0_build.txt": LOG, "build/1_Set up job.txt": "ignored", "build/2_Run make.txt": LOG}),
    "colours": LOG.replace("error:", "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K:").encode(),
    "progress bar": prefixed(" 10%\r 50%\r\x1b[2K"),
    "github": prefixed("2025-03-01T10:00:00.1234567Z "),
    "gh run view": prefixed("build\tRun make\t2025-03-01T10:00:00.1234567Z "),
    "gitlab": prefixed("2025-03-01T10:00:00.123456Z 01O "),
    "jenkins": prefixed("10:00:00 "),
    "jenkins pipeline": prefixed("[2025-03-01T10:00:00.123Z] \x1b[8mha:////4AbC=\x1b[0m"),
    "circleci": prefixed("Mar 01 10:00:00 "),
    "buildkite": prefixed("\x1b_bk;t=1740823200000\x07"),
    "travis": prefixed("travis_fold:end:install\r\x1b[0K"),
    "docker build": prefixed("#12 3.456 "),
    "docker build on github": prefixed("2025-03-01T10:00:00.1234567Z #12 3.456 "),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_every_form_gives_the_diagnosis_of_the_clean_text(classify, form):
    diagnosis = classify(AS_SAVED[form])
    assert diagnosis == classify(LOG)
    assert (diagnosis.findings[0].line, diagnosis.findings[0].path) == (2, "src/größe.c")


def test_invalid_bytes_hide_nothing(classify):
    assert classify(b"\xc3\x28 \xa0\xa1\n" + LOG.encode("latin-1")).findings[0].line == 3


def test_a_progress_bar_does_not_paint_over_an_error(classify):
    assert classify(b"a.c:1:1: error: no such type\r 90%\r100%\n").findings[0].path == "a.c"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_progress_bar_at_the_start_is_one_line(classify, encoding):
    bar = "Downloading  50%\r" * 300_000 + "\n"
    assert classify((bar + LOG).encode(encoding)).findings[0].line == 3


def test_a_long_log_with_cr_line_ends_has_all_its_lines():
    assert read(b"compiling a.c\r" * 400_000) == b"compiling a.c\n" * 400_000


@pytest.mark.parametrize("start", [b"a.c\0b.c\0\n", b"\0" * 40 + b"\n", b"caf\xe9 \xff\n", b"# coding: cp1252\n"])
def test_an_odd_start_leaves_the_rest_utf_8(start):
    assert read(start + LOG.encode() * 20) == start + LOG.encode() * 20


def test_the_limit_holds_while_the_first_line_end_is_sought():
    class Endless(io.RawIOBase):
        def read(self, size):
            return b"50%\r" * (size // 4)

    with pytest.raises(LogError, match="limit of 1,000,000 bytes"):
        list(read_log(Endless(), max_bytes=1_000_000))


def test_a_zip_of_steps_is_read_in_their_order():
    assert read(zipped({"job/10_c.txt": "c", "job/2_b.txt": "b\n", "job/1_a.txt": "\ufeffa"})) == b"a\nb\nc\n"


def test_an_overlong_line_is_cut_and_the_rest_is_read():
    lines = read(b"a\n" + b"x" * (3 * MAX_LINE_BYTES) + b"\nb\n").split(b"\n")
    assert [len(line) for line in lines] == [1, MAX_LINE_BYTES, 1, 0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"\xff\xfe", "empty"),
        (gzip.compress(b""), "empty"),
        (zipped({}), "empty"),
        (random.Random(1).randbytes(5000), "binary"),
        (b"\x7fELF" + bytes(500), "binary"),
        (lzma.compress(b"text"), "xz"),
        (gzip.compress(LOG.encode())[:-12], "corrupt"),
        (zipped({"a.txt": LOG})[:-30], "corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused_with_the_cause(data, cause):
    with pytest.raises(LogError, match=cause):
        read(data)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.txt": data})])
def test_the_limit_is_on_the_unpacked_size(pack):
    assert len(read(pack(b"line\n" * 2000), max_bytes=10_000)) == 10_000
    with pytest.raises(LogError, match="limit of 10,000 bytes"):
        read(pack(b"line\n" * 2001), max_bytes=10_000)


SCREENSHOT = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(1).randbytes(3000)


@pytest.mark.parametrize(
    ("files", "skipped"),
    [
        ({"README.txt": "", "logs/build.log": LOG}, []),
        ({"./.ci/job.log": LOG, "__MACOSX/._job.log": bytes(99)}, []),
        ({"job.log.gz": gzip.compress(LOG.encode())}, []),
        ({"run/0_build.txt": LOG, "run/build/1_Run make.txt": LOG}, []),
        ({"job.log": LOG, "shot.png": SCREENSHOT, "trace.zip": zipped({"a": "b"})}, ["shot.png", "trace.zip"]),
    ],
)
def test_every_log_in_a_zip_is_read_once_and_other_files_are_named(files, skipped):
    notes = []
    assert read(zipped(files), on_skip=notes.append).decode() == LOG
    assert [note.partition(":")[0] for note in notes] == skipped


def test_a_zip_without_a_log_is_refused():
    with pytest.raises(LogError, match=r"holds no text log \(shot\.png: the file is binary"):
        read(zipped({"shot.png": SCREENSHOT}))
