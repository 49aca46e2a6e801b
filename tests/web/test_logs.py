import shutil

import pytest

from app.builds.finding_tables import StoredFinding
from app.core.log_blocks import pack
from app.core.log_store import FolderStore
from app.web import jobs, log_windows
from app.web.concurrency_limits import Turns
from app.web.formats import marked
from app.web.log_lines import folds_of, read_line
from app.web.log_windows import search, window_around
from tests.logs import CUSPARSE
from tests.web.browsing import Person


class CountingStore(FolderStore):
    def get_range(self, key, offset, size):
        self.reads.append(offset)
        return super().get_range(key, offset, size)


@pytest.fixture
def long_log(tmp_path):
    store = CountingStore(tmp_path)
    store.reads = []
    return store, pack(store, "log", (b"line \x1b[1m%d\x1b[0m. %s\n" % (n, b"x" * 500) for n in range(1, 20_001)))


@pytest.mark.parametrize(
    ("raw", "pieces"),
    [
        (
            b"2026-01-02T03:04:05.1234567Z \x1b[1;31merror\x1b[22m:\x1b[m x\r",
            (("c1 bold", "error"), ("c1", ":"), ("", " x")),
        ),
        (b"\x1b[38;2;1;31;32ma\x1b[48;5;1;92mb\x1b[38;5;9mc", (("", "a"), ("c2", "b"), ("c1", "c"))),
        (b"\x1b[2K\x1b]8;;http://example.org\x07link\xe2\x80\xae\xff", (("", "link\ufffd"),)),
        (b"10%\r50%\r100%", (("", "100%"),)),
        (b"##[error]Failed", (("", "Failed"),)),
    ],
)
def test_colours_are_kept_and_other_codes_dropped(raw, pieces):
    assert read_line(1, raw).pieces == pieces


def test_a_step_folds_with_its_output():
    raw = [b"##[group]Image", b"a", b"##[endgroup]", b"b", b"##[group]Run make", b"##[endgroup]", b"##[group]x", b"c"]
    folds = folds_of([read_line(number, line) for number, line in enumerate(raw, 1)])
    assert [(fold.heading and fold.heading.text, len(fold.lines)) for fold in folds] == [
        ("Image", 2),
        (None, 1),
        ("Run make", 3),
    ]
    assert [fold.holds_any([8]) for fold in folds] == [False, False, True]


@pytest.mark.parametrize(("asked", "first", "last"), [(15_000, 14_800, 15_200), (-3, 1, 201), (10**30, 19_800, 20_000)])
def test_only_a_window_is_read(long_log, asked, first, last):
    store, log = long_log
    lines = [line for fold in window_around(store, log, asked).folds for line in fold.lines]
    assert [line.text.split(".")[0] for line in lines] == [f"line {number}" for number in range(first, last + 1)]
    assert len(store.reads) <= 2 < len(log.blocks)


def test_a_search_sees_through_colours_and_can_go_on(long_log, monkeypatch):
    store, log = long_log
    assert [line.number for line in search(store, log, "LINE 19999.", 1).lines] == [19_999]
    assert search(store, log, "line", 7).resume_at == 57
    monkeypatch.setattr(log_windows, "SEARCHED_BLOCKS", 1)
    assert search(store, log, "absent", 1).resume_at == log.blocks[1].first_line


def test_a_match_is_marked_and_stays_text():
    assert marked("<b>A.b</b> a.B axb", "a.b") == "&lt;b&gt;<mark>A.b</mark>&lt;/b&gt; <mark>a.B</mark> axb"


def test_a_search_is_refused_while_another_takes_long(world, monkeypatch):
    world.repository("example/solver").open_pull().start_run("build").fail("build", CUSPARSE)
    world.settle()
    path = f"/repos/example/solver/jobs/{world.rows(StoredFinding)[0].execution_id}"
    monkeypatch.setattr(jobs, "SEARCHES", Turns(0, "Busy."))
    with jobs.SEARCHES.take():
        assert [Person(world).get(path, **query).status_code for query in ({}, {"q": "error"})] == [200, 503]
    assert "<mark>error</mark>" in Person(world).get(path, q="error").text


def test_the_page_opens_at_the_cause_and_outlives_its_log(world):
    pull = world.repository("example/solver").open_pull()
    pull.start_run("build").fail("build", "far above\n" + "...\n" * 2000 + CUSPARSE)
    world.settle()
    (row,), person = world.rows(StoredFinding), Person(world)
    path = f"/repos/example/solver/jobs/{row.execution_id}"
    assert f'id="L{row.finding.line}" class="line  cause" data-focus' in person.get(path).text
    assert "far above" not in person.read(path) and "far above" in person.read(path, line=1)
    assert "cusparseScsrmm2" in person.get(f"{path}/log.txt").text.split("\n")[row.finding.line - 1]
    shutil.rmtree(world.settings.data_dir / "logs")
    assert "No log is stored" in person.read(path) and person.get(f"{path}/log.txt").status_code == 404
