"""Under a launcher, every rank runs the same tests and their output is mixed in any order."""

from classifiers.diagnosis import diagnose

START = "=========== test session starts ===========\ntest_cart.py::test_total FAILED    [100%]\n"
END = """=========== FAILURES ===========
___________ test_total ___________
test_cart.py:4: in test_total
    assert total() == 3
E   assert 2 == 3
=========== short test summary info ===========
FAILED test_cart.py::test_total - assert 2 == 3
=========== 1 failed in 0.02s ===========
"""


def signatures(text):
    return [finding.signature for finding in diagnose([text.encode()]).findings]


def test_ranks_that_overlap_give_the_finding_of_one_rank():
    [alone] = signatures(START + END)
    assert signatures(START + START + END + END) == [alone]
