GRAMS = {"g": 1, "kg": 1000}


def factor(unit):
    return GRAMS[unit.lower()]


def grams(text):
    number, unit = text.split()
    return float(number) * factor(unit)
