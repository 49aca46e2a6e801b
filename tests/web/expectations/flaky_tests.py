from app.cli.demo.flaky_samples import finish
from classifiers.reports.identity import identify
from tests.web.walking import API, FOR_READERS, MARKER, NEEDS_TOKEN, REPO, Expect

_FOR_WRITERS = Expect(401, 403, 404, form={"reason": "A race", "days": "7"})

EXPECTED = {
    f"GET {REPO}/tests": FOR_READERS,
    f"GET {REPO}/tests/export.csv": FOR_READERS,
    f"GET {REPO}/tests/{{test}}": FOR_READERS,
    f"POST {REPO}/tests/{{test}}/quarantine": _FOR_WRITERS,
    f"POST {REPO}/tests/{{test}}/release": _FOR_WRITERS,
    f"GET {API}/tests": FOR_READERS,
    f"GET {API}/tests/{{test:path}}": FOR_READERS,
    f"GET {API}/quarantine": FOR_READERS,
    f"POST {API}/quarantine": NEEDS_TOKEN,
    f"DELETE {API}/quarantine/{{test:path}}": NEEDS_TOKEN,
    f"POST {API}/uploads": NEEDS_TOKEN,
}


def prepare(scene):
    test = f"tests/test_a.py::test_{MARKER}"
    finish(scene.repo.start_run("unit", workflow="Unit"), "unit", {test: f"{MARKER} was late"})
    scene.world.settle()
    scene.values["test"] = identify(test)
