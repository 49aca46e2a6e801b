"""Faults for C and C++ projects, with the lines in which compilers, linkers and test runners state them."""

from dataclasses import replace

from benchmarks.planted.cases import LineFinder, matching
from benchmarks.planted.sites import Plant

# A log cannot show whether a test that ran out of time hangs or was only slow.
HANG = ("legit", "unknown")


def includes(*headers: str) -> str:
    return "\n".join(f"#include <{header}>" for header in headers)


def diagnostic(text: str = "") -> LineFinder:
    return matching(rf":\d+:\d+: (fatal )?error: .*{text}")


def uncaught(message: str) -> LineFinder:
    """The exception's own message, and the line before it where the runtime or a test framework names the event."""
    return matching(message, "terminate called after throwing", "due to unexpected exception with message")


C_COMPILE = (
    Plant("undeclared name", "pending_bytes += 1;", diagnostic("pending_bytes")),
    Plant("missing header", "", diagnostic("build_info.h"), '#include "generated/build_info.h"'),
    Plant(
        "missing member",
        "struct span_info { int first; } span = {0};\nspan.last = span.first + 1;",
        diagnostic("last"),
    ),
    Plant(
        "wrong arguments",
        "clamp_level(3);",
        diagnostic("(clamp_level|too few arguments)"),
        "int clamp_level(int level, int limit);",
    ),
    Plant("syntax error", "int attempts = (2 + 3;", diagnostic("expected")),
)
TEMPLATE_ERRORS = (
    Plant(
        "template error",
        "std::vector<Interval> spans(2);\nstd::sort(spans.begin(), spans.end());",
        diagnostic(),
        includes("algorithm", "vector") + "\nstruct Interval { int low, high; };",
    ),
    Plant(
        "template error",
        "std::vector<std::unique_ptr<int>> owners(1);\nauto snapshot = owners;",
        diagnostic(),
        includes("memory", "vector"),
    ),
    Plant(
        "template error",
        "std::map<int, Handle> handles;\nhandles[7].id = 1;",
        diagnostic(),
        includes("map") + "\nstruct Handle { explicit Handle(int n) : id(n) {} int id; };",
    ),
)
CPP_COMPILE = (
    *C_COMPILE,
    *TEMPLATE_ERRORS,
    Plant("wrong type", 'int width = std::string("12");', diagnostic("conver"), includes("string")),
    Plant(
        "static assertion",
        "require_packed<long double>();",
        diagnostic("static.assert"),
        'template <class T> void require_packed() { static_assert(sizeof(T) <= 8, "must fit in a register"); }',
    ),
)
WERROR_FLAGS = "-Werror=unused-variable -Werror=format"
WARNINGS = (
    Plant("-Werror", "int previous_size = 0;", diagnostic("previous_size")),
    Plant("-Werror", 'printf("%s\\n", sizeof(int));', diagnostic("format"), includes("stdio.h")),
)
HEADER_ERRORS = (
    Plant("header error", "extern arena_t *default_arena;", diagnostic("arena_t")),
    Plant("header error", '#include "platform/endian_compat.h"', diagnostic("endian_compat")),
    Plant("header error", '#if ABI_LEVEL < 3\n#error "ABI_LEVEL 3 is required"\n#endif', diagnostic("ABI_LEVEL")),
)
LINK = (
    Plant(
        "missing symbol",
        "flush_counters(1);",
        matching(r"undefined (reference|symbol).*flush_counters"),
        "void flush_counters(int level);",
    ),
    Plant(
        "missing symbol",
        "trace_depth++;",
        matching(r"undefined (reference|symbol).*trace_depth"),
        "extern int trace_depth;",
    ),
)
MISSING_VTABLE = Plant(
    "missing vtable",
    "AuditSink sink;\nsink.write(1);",
    matching(r"undefined (reference|symbol).*AuditSink"),
    "struct AuditSink { virtual void write(int); };",
)
# For a header that several files of one program include.
DUPLICATES = (
    Plant("duplicate symbol", "int verbosity = 1;", matching("(multiple definition|duplicate symbol).*verbosity")),
    Plant(
        "duplicate symbol",
        "int page_size() { return 4096; }",
        matching("(multiple definition|duplicate symbol).*page_size"),
    ),
)
CPP_LINK = (*LINK, MISSING_VTABLE)

SEGFAULT = Plant(
    "segfault",
    "volatile int *slot = 0;\n*slot = 1;",
    matching("SEGFAULT|SegFault|SIGSEGV|Segmentation fault"),
)
DIVISION = Plant(
    "division by zero",
    "volatile int total = 12, buckets = 0;\ntotal = total / buckets;",
    matching("NUMERICAL|Exception: Numerical|SIGFPE|Floating point exception"),
)
ASSERTS = (
    Plant(
        "failed assert",
        'int depth = -1;\nassert(depth >= 0 && "nesting underflow");',
        matching("Assertion .*nesting underflow"),
        includes("assert.h"),
    ),
    Plant(
        "failed assert",
        "int used = 9, capacity = 8;\nassert(used <= capacity);",
        matching("Assertion .*used <= capacity"),
        includes("assert.h"),
    ),
)
HANGING = Plant(
    "hang", "for (;;) pause();", matching(r"\*\*\*Timeout|\(Timeout\)|\bTIMEOUT\b"), includes("unistd.h"), HANG
)
C_RUN = (SEGFAULT, DIVISION, *ASSERTS)
THROWS = (
    Plant(
        "throw",
        "reserve_slot(getpid());",
        uncaught(r"no free slot for request \d+"),
        includes("stdexcept", "string", "unistd.h")
        + "\ninline void reserve_slot(int id) {"
        + '\n  throw std::runtime_error("no free slot for request " + std::to_string(id));\n}',
    ),
    Plant("throw", "std::vector<int> widths(3);\nwidths.at(5) = 1;", uncaught("_M_range_check"), includes("vector")),
    Plant(
        "throw",
        'throw std::invalid_argument("timeout must be positive, got -30");',
        uncaught("timeout must be positive"),
        includes("stdexcept"),
    ),
)
CPP_RUN = (*C_RUN, *THROWS)


def _sanitizer(text: str) -> LineFinder:
    return matching(rf"(ERROR|WARNING|SUMMARY): \w+Sanitizer: .*({text})", r"^(\d+: )?(READ|WRITE) of size")


ADDRESS = tuple(
    replace(plant, preamble=includes("stdlib.h", "string.h"))
    for plant in (
        Plant(
            "heap overflow",
            "char *row = (char *)malloc(16);\nmemset(row, 0, 16);\nrow[16] = 1;\nfree(row);",
            _sanitizer("heap-buffer-overflow"),
        ),
        Plant(
            "use after free",
            "int *node = (int *)malloc(8);\nfree(node);\nnode[0] = node[1];",
            _sanitizer("heap-use-after-free"),
        ),
        Plant(
            "stack overflow of a buffer",
            'char label[4];\nconst char *volatile text = "overlong";\nstrcpy(label, text);',
            _sanitizer("stack-buffer-overflow"),
        ),
        Plant(
            "leak",
            "char *scratch = (char *)malloc(48);\nscratch[0] = 0;\nscratch = 0;",
            matching("LeakSanitizer: detected memory leaks", "Direct leak of", r"SUMMARY: .* leaked in"),
        ),
        replace(SEGFAULT, lines=_sanitizer("SEGV")),
    )
)
UNDEFINED = tuple(
    Plant("undefined behaviour", statement, matching("runtime error: ", "SUMMARY: UndefinedBehaviorSanitizer"))
    for statement in (
        "volatile int total = 2147483600;\ntotal = total + 100;",
        "volatile int bits = 40;\nbits = 1 << bits;",
        "int table[4] = {0};\nvolatile int at = 6;\nat = table[at];",
    )
)
THREADS = (
    Plant(
        "data race",
        "static int hits;\nstd::thread worker([] { hits++; });\nusleep(2000);\nhits++;\nworker.join();",
        _sanitizer("data race"),
        includes("thread", "unistd.h"),
    ),
    Plant(
        "lock order",
        "static std::mutex index, store;\n{ std::lock_guard<std::mutex> a(index), b(store); }"
        "\n{ std::lock_guard<std::mutex> b(store), a(index); }",
        _sanitizer("lock-order-inversion"),
        includes("mutex"),
    ),
)
MISFORMATTED = tuple(
    Plant("formatting", statement, diagnostic("clang-formatted"))
    for statement in ("int   retries=3 ;", "if(ready){flush( );}")
)

# The statement goes after project().
CMAKE_ERRORS = tuple(
    Plant(kind, statement, matching(r"^CMake Error", then=r"^  \S|^$"))
    for kind, statement in (
        ("missing package", "find_package(Tessellate 2.1 REQUIRED)"),
        ("unknown command", "enable_project_warnings(ALL)"),
        ("missing source", "add_executable(dump_tables tools/dump_tables.cpp)"),
        ("fatal message", 'message(FATAL_ERROR "WITH_SIMD needs TARGET_ARCH to be set")'),
        ("missing folder", "add_subdirectory(extern/bitpack)"),
    )
)
MESON_ERRORS = tuple(
    Plant(kind, statement, matching(r"meson.build:\d+:\d+: ERROR"))
    for kind, statement in (
        ("missing package", "tessellate = dependency('tessellate', version: '>=2.1')"),
        ("missing source", "executable('dump_tables', 'tools/dump_tables.cpp')"),
        ("undeclared name", "message(simd_flags)"),
    )
)

GOOGLETEST = matching(r":\d+: Failure$", then=r"^(\d+: )?(Expected|Value of|  )")
CATCH2 = matching(r":\d+: FAILED:$", then=r"^(\d+: )?(with expansion|  )")
DOCTEST = matching(r":\d+: (FATAL )?ERROR: ", then=r"^(\d+: )?  values: ")
UNITY = matching(r":\d+:\w+:FAIL")


def wrong_value(lines: LineFinder) -> Plant:
    """The tests pass without the plant, so every failed check states it."""
    return Plant("wrong value", None, lines)


def results_only(*plants: Plant) -> list[Plant]:
    """For a CTest run that hides the tests' output. Each plant must end the test in another way."""
    lines = matching(r"Test +#\d+: .*\*\*\*", r"^\s+\d+ - \S+ \(")
    return [replace(plant, lines=lines) for plant in plants]
