import pytest

from classifiers.masking import mask
from classifiers.ruleset import rules_with
from classifiers.signatures import signature, values_in

SAME = [
    ("Error in testset device\\wmma", "Error in testset device/wmma"),
    ("src/a.c:3:1: error: x", "src\\a.c(71): error: x"),
    ("../src/a.c:3: error: x", "src/a.c:30:7: error: x"),
    ("./a.py:3:1: F401 os", "a.py:9:1: F401 os"),
    ("'x' was not declared", "\u2018x\u2019 was not declared"),
    ("<Cart object at 0x7f3a2c1d9e50>", "<Cart object at 0x000001F4A3B2>"),
    ("2025-03-01 10:00:00,123 gave up after 3.2s", "2025-04-11 23:59:01,007 gave up after 41 s"),
    ("cannot read /tmp/tmpab12cd_x/data.csv", "cannot read /tmp/tmpzz99yy00/data.csv"),
    ("/tmp/pytest-of-ci/pytest-3/test_a0/out.txt", "/tmp/pytest-of-root/pytest-17/popen-gw2/test_a0/out.txt"),
    ("/tmp/tmpxft_00005cdf_00000000-7_sort.ii", "/tmp/tmpxft_0000a1b2_00000000-9_sort.ii"),
    ("no /tmp/tmpab12cd_x/ckpt_sld56koi/model.pt", "no /tmp/tmpzz99yy00/ckpt_1f0j_xnq/model.pt"),
    ("ptx input, line 44; error", "ptx input, line 343; error"),
    ("==4121==ERROR: heap-use-after-free", "==77==ERROR: heap-use-after-free"),
    ("run.sh: line 24:  7119 Aborted", "run.sh: line 25: 81234 Aborted"),
    ("thread 'a' (13945) panicked", "thread 'a' (7) panicked"),
    ("refused by 10.0.0.7:41873", "refused by 10.1.2.3:5000"),
    ("[Rank 1] lost GPU 3 in pid 991", "[Rank 0] lost GPU 0 in pid 12"),
    ("job 123e4567-e89b-12d3-a456-426614174000", "job 00000000-1111-2222-3333-444444444444"),
    ("3: cart.cpp:3: Failure", "17: cart.cpp:3: Failure"),
]
DIFFERENT = [
    ('identifier "cusparseScsrmm2" is undefined', 'identifier "cusparseDcsrmm2" is undefined'),
    ("src/a.c:3: error: x", "src/b.c:3: error: x"),
    ("cpu/sort.cc:3: error: x", "cuda/sort.cc:3: error: x"),
    ("requires .target sm_70", "requires .target sm_80"),
    ("HTTP 404 for /a", "HTTP 503 for /a"),
    ("CMake 3.10 or higher", "CMake 3.18 or higher"),
    ("error C2065", "error C2039"),
    ("error[E0425]", "error[E0308]"),
    ("no version for numpy==1.26.4", "no version for numpy==2.0.0"),
    ("no version for cudnn==8.9.2.26", "no version for cudnn==9.1.0.70"),
    ("GET /api/users/list gave 500", "GET /api/orders/list gave 500"),
]
OTHER_VALUES = [
    ("assert 3 == 4", "assert 5 == 4"),
    ("assert 0.5 == 1.0", "assert 0.25 == 1.0"),
    ("assert 0x10 == 0x20", "assert 0x11 == 0x20"),
    ("expected 3 bytes, got 4 bytes", "expected 3 bytes, got 9 bytes"),
    ("tried to allocate 20.00 MiB", "tried to allocate 1.50 GiB"),
    ("[1, 2] != [1, 2, 3]", "[7] != [7, 8]"),
]


@pytest.mark.parametrize(("one", "other"), OTHER_VALUES)
def test_values_are_kept_beside_it(one, other):
    assert signature(one) == signature(other)
    assert values_in(one) != values_in(other)


@pytest.mark.parametrize(("one", "other"), SAME)
def test_what_varies_by_itself_drops_out(one, other):
    assert signature(one) == signature(other)
    assert values_in(one) == values_in(other)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_failures_differ(one, other):
    assert signature(one) != signature(other)


def test_the_test_is_part_of_it():
    assert signature("boom", "device\\wmma") == signature("boom", "device/wmma")
    assert signature("boom", "test_a[1]") != signature("boom", "test_a[2]")


def test_it_can_be_computed_again_and_outlives_a_rule(classify):
    log = "error: the licence server has no seats"
    rule = {"id": "team/seats", "pattern": "has no seats", "verdict": "infra"}
    without, ruled = classify(log).findings[0], classify(log, rules_with({"rule": [rule]})).findings[0]
    assert ruled.rule == "team/seats"
    assert without.signature == ruled.signature == signature(ruled.message, ruled.test)


def test_secrets_are_masked_before_anything_is_reported(classify):
    token = "ghp_" + "a1B2" * 9
    log = f"##[group]Run get {token}\n##[endgroup]\nFAILED a.py::test_x[{token}] - KeyError: {token}\n".encode()
    assert token not in repr(classify(log))
    assert classify(log) == classify(mask(log))
