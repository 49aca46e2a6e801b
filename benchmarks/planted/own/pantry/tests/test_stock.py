from pantry import stock


def test_total():
    assert stock.total(["1 kg", "250 g"]) == 1250


def test_missing():
    assert stock.missing(["salt", "rice"], {"rice"}) == ["salt"]
