"""The command that is offered for a failed test. Those for files of runner_logs were run against the real runners."""

from pathlib import Path

import pytest

from classifiers.commands import COMMANDS
from classifiers.runners import FORMS

LOGS = Path(__file__).with_name("runner_logs")
GTEST = "[ RUN      ] Cart.Rate\ncart.cpp:7: Failure\nFailed\n[  FAILED  ] Cart.Rate (0 ms)\n"
UNITY = "test/test_cart.c:6:test_total:FAIL: Expected 4 Was 3\n"
XCTEST = "/a/CartTests.swift:9: error: -[Shop_Tests.CartTests testTotal] : XCTAssertEqual failed\n"
JULIA = "total: Test Failed at /home/runner/work/shop/shop/{}:2\n  Expression: 1 + 2 == 4\n"
MOCHA = "  1 failing\n\n  1) cart\n       total:\n     Error: 3 is not 4\n"
JUNIT = "java -jar lib/junit-platform-console-standalone.jar -cp out --disable-ansi-colors --select-method"
PKG_TEST = "julia --project -e 'using Pkg; Pkg.test()'"


def under_ctest(output):
    return f"+ ctest --test-dir out\n1/1 Test #1: cart ....***Failed    0.00 sec\n{output}0% tests passed"


def doctest(name):
    return f"{'=' * 79}\na.cpp:2:\n{name}\n\na.cpp:2: ERROR: CHECK( 3 == 4 ) is NOT correct!\n"


ALONE = [
    (LOGS / "bats.txt", r"bats --filter '^total \(net\)$' test/cart.bats"),
    (LOGS / "junit.txt", f"{JUNIT} 'shop.CartTest#total'"),
    (LOGS / "junit.txt", f"{JUNIT} 'shop.CartTest#rate(int, java.lang.String)'"),
    (LOGS / "karma.txt", r"npx karma start --single-run --client.args=--grep '--client.args=/^cart total \(net\)$/'"),
    (LOGS / "lit.txt", r"lit tests --filter '^shop :: a/total\.test$'"),
    (LOGS / "meson.txt", "meson test -C build total"),
    (LOGS / "mocha-glob.txt", r"npx mocha 'src/**/*.spec.js' --grep '^cart total \(net\)$'"),
    (LOGS / "nextest.txt", "cargo nextest run -E 'test(=cart::total)'"),
    (LOGS / "phpunit.txt", r"phpunit --filter '/^Shop\\CartTest::testTotal(?!\w)/'"),
    (LOGS / "unittest-discover.txt", "python -m unittest discover -s tests -k '*test_cart.CartTest.test_total'"),
    (LOGS / "unittest-main.txt", "python tests/test_cart.py CartTest.test_total"),
    (f"##[group]Run ./configure && build/cart\n##[endgroup]\n{GTEST}", "build/cart --gtest_filter=Cart.Rate"),
    (f"+ ./ci/build.sh\n+ ./cart --gtest_color=no\n{GTEST}", "./cart --gtest_filter=Cart.Rate"),
    ("+ ./cart\n[ RUN      ] Cart.Rate\nSegmentation fault (core dumped)", "./cart --gtest_filter=Cart.Rate"),
    (f"./cart\n./tax\n{GTEST}", "./TEST_BINARY --gtest_filter=Cart.Rate"),
    (under_ctest(GTEST), "GTEST_FILTER=Cart.Rate ctest --test-dir out --output-on-failure -R '^cart$'"),
    (doctest("TEST CASE:  total, net"), r"./TEST_BINARY '--test-case=total\, net'"),
    (doctest("  Scenario: rate"), "./TEST_BINARY '--test-case=  Scenario: rate'"),
    (
        "=== FAILURES ===\n___ TestTax.test_rate[0.5] ___\nE   assert 1 == 2\n\ntests/test_tax.py:3: AssertionError",
        "pytest 'tests/test_tax.py::TestTax::test_rate[0.5]'",
    ),
    (
        "Error:\nTax#test_0001_has a (low) rate:\nRuntimeError: no low rate",
        "bundle exec rake test 'TESTOPTS=--name=/^Tax#test_0001_has.a..low..rate$/'",
    ),
    (
        "[INFO] Reactor Build Order:\n[ERROR] shop.CartTest.total  Time elapsed: 0.1 s  <<< FAILURE!\nBoom",
        "mvn test '-Dtest=shop.CartTest#total' -Dsurefire.failIfNoSpecifiedTests=false",
    ),
    ("FAIL: LLVM :: a/b.ll (1 of 2)", r"lit --filter '^LLVM :: a/b\.ll$' ."),
    ("  ✘ [fail]: cart \u203a low rate Error thrown in test", "npx ava '--match=low rate'"),
    ("lein test :only cart-test/rate\n\nFAIL in (rate) (cart_test.clj:7)", "lein test :only cart-test/rate"),
    ("00:01 +2 -1: test/a_test.dart: cart total [E]\n  Boom", "dart test test/a_test.dart --name '^cart total$'"),
    ("  Failed Shop.Cart.Total [12 ms]", "dotnet test --filter FullyQualifiedName=Shop.Cart.Total"),
    ("Cart.swift:4: error: CartTests.testRate : XCTAssertTrue failed", r"swift test --filter '\.CartTests/testRate$'"),
    (f"Test Suite 'ShopPackageTests.xctest' started\n{XCTEST}", r"swift test --filter '\.CartTests/testTotal$'"),
    (
        'Command line invocation:\n    /Xcode.app/usr/bin/xcodebuild clean test -scheme Shop -destination "'
        f"name=iPhone 16\" -resultBundlePath out\nTest Suite 'Shop Tests.xctest' started at 2026-01-01\n{XCTEST}",
        "xcodebuild test -scheme Shop -destination \"name=iPhone 16\" '-only-testing:Shop Tests/CartTests/testTotal'",
    ),
]
WITH_OTHERS = [
    (LOGS / "ant.txt", "ant check"),
    (LOGS / "cmocka.txt", "./cart_test"),
    (LOGS / "perl.txt", "prove -v t/cart.t"),
    (LOGS / "prove.txt", "prove -lv -v t/cart.t"),
    (LOGS / "tape.txt", "node test/cart.js"),
    (LOGS / "unity.txt", "build/test_cart"),
    (f"./build/test_tax.out\n./build/test_cart.out\n{UNITY}", "./build/test_cart.out"),
    (under_ctest(UNITY), "ctest --test-dir out --output-on-failure -R '^cart$'"),
    (UNITY, "./TEST_BINARY"),
    ("+ cd tests\n+ make check 2>&1 | tee out\nnot ok 1 - total", "make check"),
    (JULIA.format("test/cart.jl"), PKG_TEST),
    (JULIA.format("checks/cart.jl"), "julia --project checks/cart.jl"),
    (f"+ julia -t 2 all.jl\n{JULIA.format('test/cart.jl')}", "julia -t 2 all.jl"),
    ("> ng test --watch\nChrome 120.0.0 (Linux x86_64) cart total FAILED", "npx ng test --watch=false"),
    ("test src/lib.rs - rate (line 2) ... FAILED", "cargo test --doc rate"),
    ("[info] - adds tax *** FAILED ***", """sbt 'testOnly * -- -z "adds tax"'"""),
    (
        "── Failure ('test-cart.R:3:3'): rate ──\n3 not equal to 4",
        """Rscript -e 'testthat::test_local(filter = "^cart$")'""",
    ),
]


def offers(classify, log):
    findings = classify(log.read_bytes() if isinstance(log, Path) else log.encode()).findings
    return [(finding.test_command, finding.test_command_alone) for finding in findings if finding.test]


def test_every_runner_that_is_read_has_a_command():
    assert {form.runner for form in FORMS} == {runner for command in COMMANDS for runner in command.runners}


@pytest.mark.parametrize(("log", "command"), ALONE, ids=[command for _, command in ALONE])
def test_the_command_runs_the_test_alone(classify, log, command):
    assert (command, True) in offers(classify, log)


@pytest.mark.parametrize(("log", "command"), WITH_OTHERS, ids=[command for _, command in WITH_OTHERS])
def test_a_command_that_runs_other_tests_too_says_so(classify, log, command):
    assert set(offers(classify, log)) == {(command, False)}


@pytest.mark.parametrize(
    "script",
    [
        "mocha $SPECS",
        'mocha "$(touch x)"',
        "mocha `ls`",
        "mocha a.js & rm b",
        "mocha a.js\n+ mocha b.js",
        "npm i mocha x",
    ],
)
def test_arguments_are_copied_only_if_they_are_plain_and_certain(classify, script):
    assert offers(classify, f"+ {script}\n{MOCHA}") == [("npx mocha --grep '^cart total$'", True)]


def test_a_name_that_a_second_parser_would_run_gets_no_command(classify):
    assert offers(classify, '[info] - a"; eval b *** FAILED ***') == [(None, True)]
