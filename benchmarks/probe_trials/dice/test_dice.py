import random
import unittest
from pathlib import Path

SEED, RUNS, FAILURE_RATE = "", "", 0


class Dice(unittest.TestCase):
    def test_sum(self):
        # The runs of all checkouts are counted in one file, so that a seed decides each of them.
        with Path(RUNS).open("a") as runs:
            runs.write(".")
            draw = random.Random(f"{SEED}/{runs.tell()}").random()
        self.assertEqual(sum(range(100 - (draw < FAILURE_RATE))), 4950)
