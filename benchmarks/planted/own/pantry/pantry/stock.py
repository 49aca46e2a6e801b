from pantry.amounts import grams


def total(amounts):
    return sum(grams(amount) for amount in amounts)


def missing(needed, stock):
    return sorted(name for name in needed if name not in stock)
