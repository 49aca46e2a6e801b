cc_library(
    name = "samples",
    srcs = ["sample1.cc", "sample2.cc", "sample4.cc"],
    hdrs = glob(["*.h"]),
)

[cc_test(
    name = name + "_test",
    srcs = [name + "_unittest.cc"],
    linkopts = ["-lgtest_main", "-lgtest", "-pthread"],
    deps = [":samples"],
) for name in ["sample1", "sample2", "sample4"]]
