import gzip
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from app.cli.demo.github.artifacts_routes import zipped
from app.cli.main import cli
from classifiers.reports import files
from classifiers.reports.identity import identify, may_be_same
from classifiers.reports.junit import read_junit
from classifiers.reports.models import ReportError
from classifiers.reports.results import Results, read_results

SAMPLE = (
    '<testsuite name="s"><testcase classname="a" name="größe" time="0,5"/><testcase name="b">'
    '<failure message="1 != 2"/></testcase><testcase name="c"><skipped/></testcase></testsuite>'
)


def suite(body, attributes='name="s"'):
    return f"<testsuite {attributes}>{body}</testsuite>"


def read(text):
    return read_junit([text.encode() if isinstance(text, str) else text])


def counts(text):
    return tuple(read(text).counts().values())


def results(*texts, job_passed=False):
    found = Results()
    for text in texts:
        found.add("report.xml", read(text), job_passed)
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SAMPLE, (3, 1, 1, 1, 0)),
        (f"<testsuites><testsuite name='outer'>{SAMPLE}<testcase/></testsuite></testsuites>", (4, 2, 1, 1, 0)),
        (f"<j:results xmlns:j='x'>{SAMPLE.replace('<t', '<j:t').replace('</t', '</j:t')}</j:results>", (3, 1, 1, 1, 0)),
        ("<testsuites/>", (0, 0, 0, 0, 0)),
        (suite("", 'tests="6" failures="1" errors="1" skipped="1"'), (6, 3, 2, 1, 0)),
        (suite('<error message="no such class"/>'), (1, 0, 1, 0, 0)),
        (suite('<testcase name="a"><error/><skipped/></testcase>'), (1, 0, 1, 0, 0)),
        # Surefire, Gradle and nextest
        (suite('<testcase name="a"><flakyFailure/><flakyError/></testcase>'), (1, 1, 0, 0, 1)),
        (suite('<testcase name="a"><failure/><rerunFailure/></testcase>'), (1, 0, 1, 0, 0)),
        (suite('<testcase name="a"><failure/></testcase><testcase name="a"/>'), (2, 1, 1, 0, 1)),
        # GoogleTest and CTest
        (suite('<testcase name="DISABLED_a" status="notrun" result="suppressed"/>'), (1, 0, 0, 1, 0)),
        (
            suite('<testcase name="a" status="run" result="skipped"/><testcase name="b" status="fail"/>'),
            (2, 0, 1, 1, 0),
        ),
        # pytest-rerunfailures, then a plain repeat
        (
            suite('<testcase name="a"/><testcase name="b"/><testcase name="a"/>', 'name="pytest" tests="2"'),
            (2, 2, 0, 0, 1),
        ),
        (
            suite('<testcase name="a"/><testcase name="a"><failure/></testcase>', 'name="pytest" tests="1"'),
            (1, 0, 1, 0, 0),
        ),
        (suite('<testcase name="a"/><testcase name="a"/>', 'name="pytest" tests="2"'), (2, 2, 0, 0, 0)),
    ],
)
def test_counts(text, expected):
    assert counts(text) == expected


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("utf-16-be"),
        SAMPLE.encode("utf-32"),
        f'\r\n<?xml version="1.0"?>{SAMPLE}\r\n'.encode(),
        f'<?xml version="1.0" encoding="windows-1252"?>{SAMPLE}'.encode("cp1252"),
        f'<?xml version="1.0" encoding="GB18030"?>{SAMPLE}'.encode("gb18030"),
        f'<?xml version="1.0" encoding="utf-16"?>{SAMPLE}'.encode(),
        f'<?xml version="1.0" encoding="utf-8"?>{SAMPLE}'.encode("utf-16"),
        f'<!DOCTYPE testsuite SYSTEM "junit.dtd">{SAMPLE}'.encode(),
        SAMPLE.replace("1 != 2", "\x1b[31m1&#27;[0m != &#x1B;[1m2").replace("<skipped/>", "<skipped/>\0&#0;").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert read(data) == read(SAMPLE)


@settings(max_examples=60, deadline=None)
@given(st.integers(4, 200), st.integers(1, 9))
def test_the_cuts_between_chunks_do_not_matter(head, size):
    data = SAMPLE.replace("1 != 2", "é&#x1b;[0m&#0;&amp;").encode()
    assert read_junit([data[:head], *(data[at : at + size] for at in range(head, len(data), size))]) == read(data)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        (SAMPLE[:-20], "cut off"),
        (SAMPLE.replace("0,5", "<"), "not well-formed XML: .* line 1"),
        ("<coverage/>", "not a JUnit report"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><testsuite name="&e;"/>', "entities"),
        ("<testsuite>" * 101 + "</testsuite>" * 101, "limit of 100"),
        ('<?xml version="1.0" encoding="rot13"?><testsuite/>', "encoding rot13"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(ReportError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ('<failure message="was 3" type="a.BadError">stack</failure>', "a.BadError: was 3"),
        ("<failure>Error: was 3\n    at Object.run (/a/b.js:1:2)</failure>", "Error: was 3"),
        ('<failure message="Failed">=== RUN TestA\n  a_test.go:6: was 3</failure>', "a_test.go:6: was 3"),
        ('<error message="collection failure">import a\nE   ImportError: no a</error>', "ImportError: no a"),
        ("<failure message=\"thread 'a' panicked at src/a.rs:1:2\">was 3\nnote: run with `X`</failure>", "was 3"),
        ("<flakyFailure><stackTrace>was 3</stackTrace><system-out>noise</system-out></flakyFailure>", "was 3"),
        ('<failure message="one was 3"/><failure message="two was 4"/>', "one was 3\ntwo was 4"),
        ('<failure message="Failed"/>', ""),
        ("<failure>java.lang.AssertionError\n\tat a.B.c(B.java:1)</failure>", ""),
    ],
)
def test_messages(failure, message):
    text = suite(f'<testcase name="a">{failure}</testcase>')
    assert read(text).cases[0].message == message
    assert [bool(failure.signature) for failure in results(text).failures.values()] == [bool(message)]


def test_failures_that_differ_only_far_down_do_not_share_a_signature():
    def signature(last):
        message = "&#10;".join(["values differ", *["same line"] * 12, last])
        (failure,) = results(suite(f'<testcase name="a"><failure message="{message}"/></testcase>')).failures.values()
        return failure.signature

    assert signature("one") != signature("two")


def test_a_second_failure_of_a_test_changes_its_signature_but_a_second_copy_does_not():
    body, teardown = (suite(f'<testcase name="a"><error message="{text}"/></testcase>') for text in ("was 3", "leaked"))
    assert results(body, body).failures == results(body).failures != results(body, teardown).failures


def test_a_failure_and_a_pass_of_one_name_are_tries_only_if_the_job_passed():
    text = suite('<testcase name="a"><failure/></testcase><testcase name="a"/>')
    assert len(results(text).failed) == 1
    assert [failure.retried for failure in results(text, job_passed=True).failures.values()] == [True]


def test_secrets_are_masked():
    token = "ghp_" + "a1" * 18
    assert token not in repr(results(suite(f'<testcase name="a[{token}]"><failure message="bad {token}"/></testcase>')))


def test_one_identity_across_shards_separators_and_sources():
    reports = [
        suite('<testcase classname="tests.test_a.TestB" name="test_c[x/y]"/>', 'name="shard 1"'),
        suite('<testcase classname="tests\\test_a.TestB" name="test_c[x\\\\y]"/>', 'name="shard 2"'),
        suite('<testcase name="test_c[x/y]"/>', 'name="tests/test_a/TestB (shard 3/4)"'),
    ]
    assert list(results(*reports).tests) == [identify("tests/test_a.py::TestB::test_c[x/y]")]
    assert identify("a.test_c[1]") != identify("a.test_c[2]")
    assert may_be_same("TestSum/empty", "example.org/sums.TestSum/empty")
    assert not may_be_same("a.test_sum", "a.test_checksum")


def test_a_broken_file_does_not_stop_the_others(tmp_path):
    members = {"bad.xml": SAMPLE[:-9], "pom.xml": "<project/>", "good.xml": SAMPLE, "a.txt": "x"}
    (tmp_path / "all.zip").write_bytes(zipped({"inner.zip": zipped(members)}))
    (tmp_path / "one.gz").write_bytes(gzip.compress(SAMPLE.encode()))
    (tmp_path / "cut.zip").write_bytes(zipped(members)[:-30])
    names = [str(tmp_path / name) for name in ("all.zip", "missing.xml", "cut.zip", "*.gz")]
    result = CliRunner().invoke(cli, ["tests", "parse", "--json", *names])
    bad, good, missing, cut, packed = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 2
    assert bad["file"].endswith("all.zip/inner.zip/bad.xml") and "cut off" in bad["error"]
    assert missing == {"file": names[1], "error": "No such file or directory"}
    assert "corrupt" in cut["error"] and good["cases"] == 3
    assert packed == {"file": str(tmp_path / "one.gz"), "cases": 3, "passed": 1, "failed": 1, "skipped": 1, "flaky": 0}


def test_in_a_folder_other_xml_is_passed_over_but_a_damaged_report_is_not(tmp_path):
    (tmp_path / "noisy.xml").write_text(f"Warning: slow\n{SAMPLE}")
    (tmp_path / "icon.xml").write_text('<!DOCTYPE svg [<!ENTITY e "x">]><svg/>')
    (fault,) = read_results([(tmp_path, "reports")]).faults
    assert fault.startswith("reports/noisy.xml: it is not well-formed XML")


def test_archives_past_the_limits_are_refused(tmp_path, monkeypatch):
    with (tmp_path / "large.xml").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(4):
            archive.writestr(f"{number}.xml", SAMPLE)
    monkeypatch.setattr(files, "MAX_FILES", 3)
    faults = read_results((tmp_path / name, name) for name in ("large.xml", "many.zip")).faults
    assert faults == [
        "large.xml: unpacked, it is larger than the limit of 500 MB",
        "many.zip: it holds more than the limit of 3 files",
    ]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("<Grid object at 0x10a3c5e50>", "<Grid object at 0x10b7d1f10>", True),
        ("0x7f3a5c0412d0", "0x55d1c8e3a2b8", True),
        ("0x000001F2A3B4C5D0", "0x00007ffd3a5c12d0", True),
        ("0x0000ffff", "0xffff0000", False),
        ("0x7fffffffffff", "0x7f0000000000", False),
        ("0x00000000ffffffff", "0xffffffff00000000", False),
        ("0xdeadbeefcafebab0", "0x0123456789abcde0", False),
    ],
)
def test_an_address_is_no_part_of_a_tests_identity_but_a_number_is(one, other, is_same):
    assert (identify(f"t.test_mask[{one}]") == identify(f"t.test_mask[{other}]")) == is_same


@pytest.mark.parametrize("text", ["Segmentation fault\n", "\0" * 400], ids=["text", "zeros"])
def test_what_is_not_xml_is_a_fault_where_reports_are_expected(tmp_path, text):
    members = {"a.xml": SAMPLE, "b.xml": text, "pom.xml": "<project/>"}
    for name, content in members.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "all.zip").write_bytes(zipped(members))
    for path in (tmp_path, tmp_path / "all.zip"):
        (fault,) = read_results([(path, "reports")]).faults
        assert fault.startswith("reports/b.xml: it is not well-formed XML")
        assert read_results([(path, "reports")], strict=False).faults == []
