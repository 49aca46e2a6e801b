import unittest

from pantry import amounts


class AmountTest(unittest.TestCase):
    def test_kilograms(self):
        self.assertEqual(amounts.grams("2 kg"), 2000)

    def test_capitals(self):
        self.assertEqual(amounts.factor("KG"), 1000)
