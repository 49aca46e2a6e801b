"""The files in runner_logs are the output of the real runners on one small suite. Only Maven's is written by hand."""

import shlex
from pathlib import Path

import pytest

LOGS = Path(__file__).with_name("runner_logs")
# For each runner: a test that compares 3 with 4, and one that raises, with a part of each message and one command.
EXPECTED = {
    "pytest": (
        {"test_cart.py::test_total": "assert 3 == 4", "test_cart.py::TestTax::test_rate[low rate]": "KeyError"},
        "pytest 'test_cart.py::TestTax::test_rate[low rate]'",
    ),
    "unittest": (
        {"cart_test.CartTest.test_total": "3 != 4", "cart_test.CartTest.test_rate": "KeyError"},
        "python -m unittest cart_test.CartTest.test_rate",
    ),
    "gtest": ({"Cart.Total": "Which is: 3", "Cart.Rate": "no low rate"}, "./TEST_BINARY --gtest_filter=Cart.Rate"),
    "ctest": (
        {"Cart.Total": "Which is: 3", "Cart.Rate": "no low rate", "export.csv": "price is missing"},
        r"ctest --output-on-failure -R '^export\.csv$'",
    ),
    "catch2": ({"cart total": "3 == 4", "cart rate": "5 == 7"}, "./c2 'cart rate'"),
    "julia": ({"total": "3 == 4", "rate": "KeyError"}, "julia --project /home/ci/shop/runtests.jl"),
    "go": ({"TestTotal": "want 4", "TestRate/low_rate": "no low rate"}, "go test ./... -run '^TestRate$/^low_rate$'"),
    "go-verbose": ({"TestTotal": "want 4", "TestRate/low_rate": "no low rate"}, "go test ./... -run '^TestTotal$'"),
    "cargo": ({"cart::total": "left: 3", "cart::rate": "no low rate"}, "cargo test cart::rate -- --exact"),
    "maven": (
        {"shop.CartTest.total": "but was:<3>", "shop.CartTest.rate": "no low rate"},
        "mvn test '-Dtest=shop.CartTest#rate'",
    ),
    "gradle": (
        {"CartTest.total": "AssertionError", "CartTest.rate": "IllegalState"},
        "./gradlew test --tests CartTest.rate",
    ),
    "jest": (
        {"cart \u203a total (net)": "Received: 3", "cart \u203a rate": "no low rate"},
        r"npx jest ./cart.test.js -t '^cart total \(net\)$'",
    ),
    "vitest": (
        {"cart > total (net)": "expected 3 to be 4", "cart > rate": "no low rate"},
        "npx vitest run cart.test.js -t '^ ?cart (> )?rate$'",
    ),
    "mocha": ({"cart total (net)": "3 == 4", "cart rate": "no low rate"}, "npx mocha --grep '^cart rate$'"),
    "jasmine": ({"cart total (net)": "3 == 4", "cart rate": "no low rate"}, "npx jasmine '--filter=^cart rate$'"),
    "node": ({"total (net)": "3 == 4", "rate": "no low rate"}, "node --test --test-name-pattern '^rate$' n.js"),
    "tap": (
        {"total (net)": "3 == 4", "rate": "no low rate"},
        "node --test --test-name-pattern '^rate$' /home/ci/shop/n.js",
    ),
    "rspec": ({"cart total": "got: 3", "cart rate": "no low rate"}, "rspec ./spec/cart_spec.rb:4"),
    "minitest": (
        {"CartTest#test_total": "Actual: 3", "CartTest#test_rate": "no low rate"},
        "bundle exec rake test 'TESTOPTS=--name=CartTest#test_rate'",
    ),
}


@pytest.mark.parametrize("runner", EXPECTED)
def test_each_failed_test_is_one_finding_with_its_own_message(classify, runner):
    messages, command = EXPECTED[runner]
    diagnosis = classify((LOGS / f"{runner}.txt").read_bytes())
    assert sorted(finding.test or "" for finding in diagnosis.findings) == sorted(messages)
    for finding in diagnosis.findings:
        assert messages[finding.test] in finding.message
        assert (finding.verdict, finding.kind, finding.generic) == ("legit", "test", False)
    assert command in [finding.test_command for finding in diagnosis.findings]
    assert set(messages) <= set(diagnosis.failed_tests)


@pytest.mark.parametrize(
    ("runner", "path", "line"),
    [("pytest", "test_cart.py", 7), ("gtest", "cart.cpp", 3), ("go", "cart_test.go", 6), ("jest", "cart.test.js", 3)],
)
def test_a_test_is_located(classify, runner, path, line):
    first = classify((LOGS / f"{runner}.txt").read_bytes()).findings[0]
    assert (first.path, first.path_line) == (path, line)


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ('a.cpp(7): error: in "cart/total": check 3 == 4 has failed', "cart/total"),
        ("FAIL: shop :: cart/total.cpp (3 of 9)", "shop :: cart/total.cpp"),
        ("//shop:cart_test      FAILED in 1.2s", "//shop:cart_test"),
        ("        FAIL [   0.007s] shop cart::total", "cart::total"),
        ("  1) [chromium] \u203a cart.spec.ts:3:5 \u203a total ─────", "total"),
        ("Chrome 120.0.0 (Linux x86_64) cart total FAILED", "cart total"),
        ("  1) test total (Shop.CartTest)\n     test/cart_test.exs:4", "total (Shop.CartTest)"),
        ("There was 1 failure:\n\n1) Shop\\CartTest::testTotal\nFailed asserting", "Shop\\CartTest::testTotal"),
        ("  Failed Shop.CartTests.Total [12 ms]\n  Error Message:\n   3 is not 4", "Shop.CartTests.Total"),
        ("/a/CartTests.swift:9: error: -[CartTests testTotal] : XCTAssertEqual failed", "-[CartTests testTotal]"),
        ("t/cart.t (Wstat: 256 Tests: 3 Failed: 1)\n  Failed test:  2", "t/cart.t"),
        ("[info] - should add up *** FAILED ***\n[info]   3 did not equal 4", "should add up"),
        ("── Failure ('test-cart.R:3:3'): total adds up ──────\n3 not equal to 4.", "total adds up"),
        ("FAIL in (total-test) (cart_test.clj:7)\nexpected: (= 3 4)", "total-test"),
        ("00:01 +2 -1: cart total [E]\n  Expected: <4>", "cart total"),
        ("  MethodSource [className = 'shop.Cart', methodName = 'total']\n  => Boom", "shop.Cart.total"),
        ("    [junit] Testcase: total(shop.CartTest):\tFAILED\n    [junit] 3 is not 4", "shop.CartTest.total"),
        ("Results :\n\nFailed tests: \n  total(shop.CartTest): 3 is not 4\n", "shop.CartTest.total"),
    ],
)
def test_other_runners(classify, log, name):
    diagnosis = classify(log.encode())
    assert diagnosis.failed_tests == (name,) and diagnosis.findings[0].test_command


def test_tests_of_one_name_in_two_files_stay_apart(classify):
    diagnosis = classify("""
        ===== FAILURES =====
        ____ test_total ____
        E   assert 1 == 2
        ____ test_total ____
        E   assert 3 == 4
        ===== short test summary info =====
        FAILED a.py::test_total
        FAILED b.py::test_total
        """)
    messages = {finding.test: finding.message for finding in diagnosis.findings}
    assert messages == {"a.py::test_total": "assert 1 == 2", "b.py::test_total": "assert 3 == 4"}


@pytest.mark.parametrize("line", ["FAILED a.py::test_total", "FAILED a.py::test_total - AssertionError: Ten..."])
def test_a_name_without_a_whole_message_identifies_no_failure(classify, line):
    assert classify(line).findings[0].generic


def test_a_crash_is_put_down_to_the_running_test(classify):
    (finding,) = classify("[ RUN      ] Cart.Total\nSegmentation fault (core dumped)\n").findings
    assert finding.test == "Cart.Total"


def test_a_ctest_test_that_passed_on_repeat_did_not_fail(classify):
    diagnosis = classify("""
        1/2 Test #1: wobbly ....***Failed    0.01 sec
            Test #1: wobbly ....   Passed    0.01 sec
        2/2 Test #2: broken ....***Failed    0.01 sec
        The following tests FAILED:
              2 - broken (Failed)
        """)
    assert diagnosis.failed_tests == ("broken",)


def test_a_name_cannot_break_out_of_its_command(classify):
    name = "a.py::test_x[$(touch x); 'y']"
    assert shlex.split(classify(f"FAILED {name} - boom").findings[0].test_command) == ["pytest", name]
    assert classify("test --config=evil ... FAILED").findings[0].test_command is None
