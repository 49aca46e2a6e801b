"""Java libraries under Maven, Surefire and JUnit 4 and 5. The jars are Debian's, and Maven runs offline."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.planted import debian
from benchmarks.planted.cases import Case, LineFinder, Project, matching
from benchmarks.planted.checkout import Checkout
from benchmarks.planted.fetching import own_source
from benchmarks.planted.sites import Mode, Plant, Site, body_of, dealt

# Starting takes most of the time.
_QUICK_START = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


def _diagnostic(text: str) -> LineFinder:
    return matching(rf"\.java:\[\d+,\d+\] .*({text})", then=r"^(\[ERROR\])? +(symbol|location):")


def _thrown(name: str) -> LineFinder:
    """Surefire's summary shortens the exception's name."""
    return matching(rf"^(Caused by: )?java\.[\w.]+\.{name}(Exception|Error)\b", rf"^\[ERROR\] .* (»|\?) {name}")


_COMPILE = (
    Plant("undeclared name", "pendingBytes += 1;", _diagnostic("cannot find symbol")),
    Plant("wrong type", 'int width = "12";', _diagnostic("incompatible types")),
    Plant("syntax error", "int attempts = (2 + 3;", _diagnostic("expected")),
    Plant("unhandled exception", "Thread.sleep(1);", _diagnostic("unreported exception")),
)
_THROWS = (
    Plant(
        "throw",
        'if (true) throw new IllegalStateException("no free slot for request " + ProcessHandle.current().pid());',
        _thrown("IllegalState"),
    ),
    Plant("null pointer", "String label = null;\nlabel.trim();", _thrown("NullPointer")),
    Plant("throw", "int[] widths = new int[3];\nwidths[5] = 1;", _thrown("ArrayIndexOutOfBounds")),
    Plant(
        "wrapped exception",
        'try { Integer.parseInt("12px"); }\ncatch (RuntimeException e) { throw new SecurityException("limit", e); }',
        _thrown("(Security|NumberFormat)"),
    ),
)
_WRONG = Plant(
    "wrong value",
    None,
    matching(
        r"^[\w.]+\.(Assertion\w*Error|ComparisonFailure)\b",
        r"^\[ERROR\]   (Run \d+: )?\w+\.(?!handshake)\w+:\d+",
        then="^expected:<",
    ),
)
_EXIT = Plant("exit", "System.exit(3);", matching("VM terminated without properly", "Process Exit Code: 3"))
_FAILS_ONCE = {
    "src/test/java/HandshakeTest.java": """public class HandshakeTest {
    static int attempts;

    @org.junit.Test
    public void handshake() throws Exception {
        if (attempts++ == 0) throw new java.util.concurrent.TimeoutException("no reply from the fixture server");
    }
}
"""
}


def _maven(tool: str, options: str, faults: tuple[Plant, ...], count: int) -> Mode:
    return Mode(tool, f"mvn {options} test", faults, count, environment=_QUICK_START)


def _json_simple(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    folder = "src/main/java/org/json/simple"
    sites = (
        Site(f"{folder}/Jsoner.java", body_of("static String escape"), "if (true) return escapable;", indent="\t\t"),
        Site(
            f"{folder}/Jsoner.java", body_of("static String prettyPrint"), "if (true) return printable;", indent="\t\t"
        ),
    )
    retrying = _maven("surefire reruns, junit 4", "-B -Dsurefire.rerunFailingTestsCount=2", (_WRONG, *_THROWS[:2]), 3)
    modes = [
        _maven("surefire, junit 4", "-B", (_WRONG, *_THROWS[2:], _EXIT), 4),
        replace(retrying, setup=_FAILS_ONCE, retried_tests=("HandshakeTest.handshake",)),
        _maven("javac, maven", "-B", _COMPILE, 3),
    ]
    return dealt(checkout, rng, sites, modes)


def _diff_utils(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
    path = "src/main/java/com/github/difflib/text/StringUtils.java"
    sites = (
        Site(path, body_of("static String htmlEntites"), "if (true) return str;", indent=" " * 8),
        Site(path, body_of("static String wrapText"), "columnWidth *= 2;", indent=" " * 8),
    )
    only = "'-Dtest=StringUtilsTest,PatchTest,MyersDiffTest'"
    modes = [
        _maven("surefire, junit 5", f"-B {only}", (_WRONG, *_THROWS[:2], _EXIT), 4),
        _maven("surefire, junit 5", f"-Dstyle.color=always -DtrimStackTrace=false {only}", _THROWS[2:], 2),
        _maven("javac, maven", f"-q -B {only}", _COMPILE, 2),
    ]
    return dealt(checkout, rng, sites, modes)


def _prepare(checkout: Checkout, package: str, *jars: str) -> None:
    debian.upstream_source(checkout, package)
    own_source("maven", checkout.root)
    dependency = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    pom = checkout.read("pom.xml").replace("NAME", checkout.root.name)
    dependencies = "".join(dependency.format(*jar.split(":")) for jar in jars)
    (checkout.root / "pom.xml").write_text(pom.replace("DEPENDENCIES", dependencies))
    checkout.must_run('test -d "$TOOLS/maven" || cp -rL /usr/share/maven-repo "$TOOLS/maven"')
    (checkout.root / ".mvn").mkdir()
    (checkout.root / ".mvn/maven.config").write_text(f"--offline\n-Dmaven.repo.local={checkout.tools}/maven\n")


def _prepare_diff_utils(checkout: Checkout) -> None:
    _prepare(checkout, "java-diff-utils=4.9-1", "org.junit.jupiter:junit-jupiter-engine:debian")
    # Only the tests that need no more than JUnit.
    checkout.must_run("mv java-diff-utils/src . && rm -r src/test/java/com/github/difflib/unifieddiff")
    checkout.must_run("grep -rl org.assertj src/test | xargs rm")


PROJECTS = (
    Project("libjson-simple-java", lambda at: _prepare(at, "json-simple=2.3.0-1", "junit:junit:4.13.2"), _json_simple),
    Project("java-diff-utils", _prepare_diff_utils, _diff_utils),
)
