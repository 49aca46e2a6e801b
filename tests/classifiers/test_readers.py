"""Each report has the form that its tool prints, on our own small shop."""

import subprocess
import sys
from textwrap import dedent

import pytest

# The report, with `>>` before the error line; then its type, path, line and function.
REPORTS = {
    "a traceback that ends in a library": (
        """
        Traceback (most recent call last):
          File "/builds/shop/shop/cart.py", line 9, in load
            return json.loads(text)
          File "/usr/lib/python3.11/json/decoder.py", line 355, in raw_decode
            raise JSONDecodeError("Expecting value", s, err.value) from None
        >>json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)
        """,
        ("json.decoder.JSONDecodeError", "/builds/shop/shop/cart.py", 9, "load"),
    ),
    "a worker of a process pool": (
        '''
        concurrent.futures.process._RemoteTraceback:
        """
        Traceback (most recent call last):
          File "cart.py", line 3, in rate
            return RATES[name]
        KeyError: 'low'
        """

        The above exception was the direct cause of the following exception:

        Traceback (most recent call last):
          File "main.py", line 8, in <module>
            future.result()
        >>KeyError: 'low'
        ''',
        ("KeyError", "cart.py", 3, "rate"),
    ),
    "a DataLoader's worker": (
        """
        Traceback (most recent call last):
          File "train.py", line 6, in <module>
            for batch in loader:
        IndexError: Caught IndexError in DataLoader worker process 0.
        Original Traceback (most recent call last):
          File "data.py", line 5, in __getitem__
            return self.rows[index]
        >>IndexError: list index out of range
        """,
        ("IndexError", "data.py", 5, "__getitem__"),
    ),
    "a DataLoader's worker under pytest": (
        """
        ===== FAILURES =====
        ____ test_epoch ____
        test_train.py:6: in test_epoch
            list(loader)
        E   IndexError: Caught IndexError in DataLoader worker process 0.
        E   Original Traceback (most recent call last):
        E     File "data.py", line 5, in __getitem__
        E       return self.rows[index]
        >>E   IndexError: list index out of range
        ===== 1 failed in 1.00s =====
        """,
        ("IndexError", "data.py", 5, "__getitem__"),
    ),
    "Python's doctest": (
        f"""
        {"*" * 70}
        File "cart.py", line 3, in cart.total
        Failed example:
            total()
        >>Expected:
            4
        Got:
            3
        {"*" * 70}
        1 items had failures:
        """,
        ("DocTestFailure", "cart.py", 3, "cart.total"),
    ),
    "a Java error that only passes on its cause": (
        """
        Exception in thread "main" java.lang.ExceptionInInitializerError
        >>Caused by: java.lang.NumberFormatException: For input string: "x"
        \tat java.base/java.lang.Integer.parseInt(Integer.java:668)
        \tat Cart.<clinit>(Cart.java:1)
        """,
        ("java.lang.ExceptionInInitializerError", "Cart.java", 1, "Cart.<clinit>"),
    ),
    "an exception group": (
        """
          + Exception Group Traceback (most recent call last):
          |   File "cart.py", line 2, in check
          |     raise ExceptionGroup("bad cart", problems)
        >>  | ExceptionGroup: bad cart (1 sub-exception)
          +-+---------------- 1 ----------------
            | ValueError: no price
            +------------------------------------
        """,
        ("ExceptionGroup", "cart.py", 2, "check"),
    ),
    "a kernel that is compiled as the test runs": (
        """
        ===== FAILURES =====
        ____ test_total ____
        test_cart.py:4: in test_total
            kernel(prices)
        E   cupy.cuda.compiler.CompileException: sum.cuh(8): warning #47-D: incompatible redefinition of macro "MAX"
        E
        >>E   sum.cu(19): error: identifier "lane" is undefined
        ===== 1 failed in 1.00s =====
        """,
        ("cupy.cuda.compiler.CompileException", "sum.cu", 19, None),
    ),
    "a template error in a standard header": (
        """
        /usr/include/c++/12/tuple: In instantiation of 'std::pair<_T1, _T2>::pair() [with _T2 = Price]':
        /usr/include/c++/12/bits/stl_map.h:530:37:   required from 'mapped_type& std::map::operator[](int&&)'
        src/cart.cc:40:12:   required from here
        >>/usr/include/c++/12/tuple:1818:9: error: no matching function for call to 'Price::Price()'
         1818 |         second()
              |         ^~~~~~~~
        """,
        ("error", "src/cart.cc", 40, None),
    ),
    "AddressSanitizer": (
        """
        >>==71==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000014 at pc 0x55d0 bp 0x7f sp 0x7f
        READ of size 4 at 0x602000000014 thread T0
            #0 0x7f10 in __interceptor_memcpy ../../../../src/libsanitizer/sanitizer_common/interceptors.inc:827
            #1 0x55d0 in total(int*) src/cart.cc:7
            #2 0x55d1 in main src/main.cc:3

        SUMMARY: AddressSanitizer: heap-buffer-overflow src/cart.cc:7 in total(int*)
        """,
        ("heap-buffer-overflow", "src/cart.cc", 7, "total(int*)"),
    ),
    "gfortran's backtrace": (
        """
        >>Program received signal SIGFPE: Floating-point exception - erroneous arithmetic operation.

        Backtrace for this error:
        #0  0x7f3cce2218c2 in ???
        #1  0x559a693f71e0 in total
        \tat src/cart.f90:4
        """,
        ("SIGFPE", "src/cart.f90", 4, "total"),
    ),
    "compute-sanitizer around pytest": (
        """
        >>========= Invalid __global__ read of size 4 bytes
        =========     at total+0x60 in cart.cu:7
        =========     by thread (28,0,0) in block (0,0,0)
        ===== FAILURES =====
        ____ test_total ____
        E   RuntimeError: CUDA error: unspecified launch failure
        ===== 1 failed in 1.00s =====
        """,
        ("Invalid __global__ read", "cart.cu", 7, "total"),
    ),
    "the assert that Catch2 reports as a signal": (
        f"""
        >>cart_test: cart.cc:7: int total(): Assertion `count > 0' failed.
        {"-" * 79}
        cart total
        {"-" * 79}
        cart_test.cc:2
        {"." * 79}

        cart_test.cc:2: FAILED:
        due to a fatal error condition:
          SIGABRT - Abort (abnormal termination) signal

        {"=" * 79}
        bash: line 1:  6289 Aborted                 ./cart_test
        """,
        ("assertion", "cart.cc", 7, "int total()"),
    ),
    "the output of a Bazel test": (
        f"""
        ==================== Test output for //:cart_test:
        >>cart_test: cart.cc:7: int total(): Assertion `count > 0' failed.
        {"=" * 80}
        //:cart_test                     FAILED in 0.1s
        """,
        ("assertion", "cart.cc", 7, "int total()"),
    ),
    "the output of a Meson test": (
        """
        1/1 cart FAIL            0.02s   killed by signal 6 SIGABRT
        stderr:
        >>cart_test: cart.cc:7: int total(): Assertion `count > 0' failed.

        Ok:                 0
        Fail:               1
        """,
        ("assertion", "cart.cc", 7, "int total()"),
    ),
    "a Julia test that throws": (
        """
        cart: Error During Test at test/runtests.jl:3
          Test threw exception
          Expression: total(prices) == 4
        >>  BoundsError: attempt to access 3-element Vector{Float64} at index [5]
          Stacktrace:
           [1] getindex
             @ ./essentials.jl:919 [inlined]
           [2] total(prices::Vector{Float64})
             @ Shop src/Shop.jl:14
        """,
        ("BoundsError", "src/Shop.jl", 14, "total"),
    ),
    "a race that a Go test only mentions": (
        """
        ==================
        >>WARNING: DATA RACE
        Read at 0x00c000344108 by goroutine 9:
          shop.Total()
              cart.go:10 +0x48
          shop.TestTotal()
              cart_test.go:9 +0x38
        ==================
        --- FAIL: TestTotal (0.01s)
            testing.go:1712: race detected during execution of test
        """,
        ("data race", "cart.go", 10, "Total"),
    ),
}
PREFIXES = [
    "",
    "#12 3.141 ",
    "app-1  | ",
    "[rank3]: ",
    "[1,0]<stderr>:",
    "7: ",
    "INFO:ci.run:",
    "INFO:ci.run:7: ",
    "2026-01-16 01:11:48,369 - ci.run - INFO - ",
    "2026-01-16 01:11:48,369 INFO     ",
]


def marked(report):
    lines = dedent(report).strip("\n").split("\n")
    number = next(number for number, line in enumerate(lines, 1) if line.startswith(">>"))
    return [line.removeprefix(">>") for line in lines], number


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_is_one_finding_with_its_line_and_the_projects_frame(classify, name):
    report, expected = REPORTS[name]
    lines, number = marked(report)
    (finding,) = classify("\n".join(lines).encode()).findings
    assert (finding.line, finding.verdict) == (number, "legit")
    assert (finding.error_type, finding.path, finding.path_line, finding.function) == expected


@pytest.mark.parametrize("name", REPORTS)
def test_no_prefix_changes_what_is_read(classify, name):
    lines, _ = marked(REPORTS[name][0])
    logs = ("\n".join(prefix + line for line in lines).encode() for prefix in PREFIXES)
    assert len({tuple((f.line, f.signature) for f in classify(log).findings) for log in logs}) == 1


def test_the_excerpt_is_the_report_and_other_programs_lines_do_not_break_it(classify):
    lines, _ = marked(REPORTS["a traceback that ends in a library"][0])
    mixed = [each for line in lines for each in (line, "[monitor 10:00:01] load 1.5")]
    finding = classify("\n".join(["building"] * 20 + mixed).encode()).findings[0]
    assert finding.signature == classify("\n".join(lines).encode()).findings[0].signature
    assert (finding.excerpt.first_line, finding.excerpt.last_line) == (21, 20 + len(mixed) - 1)


def test_a_formatters_diff_is_told_from_another_by_its_changes(classify):
    diff = "--- cart.py\n+++ cart.py\n@@ -1 +1 @@\n-{0}=1\n+{0} = 1\n\n1 file would be reformatted\n"
    (one,), (other,) = (classify(diff.format(name)).findings for name in ("rate", "total"))
    assert (one.path, other.path) == ("cart.py", "cart.py") and one.signature != other.signature


def test_no_rule_sees_the_source_that_a_traceback_quotes(classify):
    (finding,) = classify("""
        Traceback (most recent call last):
          File "cart.py", line 2, in save
            retry_on("No space left on device", path)
        NameError: name 'retry_on' is not defined
        """).findings
    assert (finding.line, finding.verdict) == (4, "legit")


def test_real_pytest_tells_two_errors_in_a_called_function_apart_in_every_style(classify, tmp_path):
    (tmp_path / "cart.py").write_text("def rate():\n    return {}['low']\n\ndef share():\n    return 1 / 0\n")
    (tmp_path / "test_cart.py").write_text(
        "import cart\n\ndef test_rate():\n    cart.rate()\n\ndef test_share():\n    cart.share()\n"
    )
    styles = ["auto", "long", "short", "native", "line"]
    script = f"import pytest\nfor style in {styles}:\n    pytest.main(['--tb=' + style])\n    print('@@')"
    output = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True
    ).stdout
    for log in output.split(b"@@\n")[:-1]:
        found = [(f.test, f.error_type, f.path[-7:], f.path_line) for f in classify(log).findings]
        assert found == [
            ("test_cart.py::test_rate", "KeyError", "cart.py", 2),
            ("test_cart.py::test_share", "ZeroDivisionError", "cart.py", 5),
        ]
    assert output.count(b"@@") == len(styles)
