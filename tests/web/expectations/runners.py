from tests.web.walking import NEEDS_TOKEN

EXPECTED = {
    "PUT /api/v1/runner": NEEDS_TOKEN,
    "POST /api/v1/runner/leases": NEEDS_TOKEN,
    "POST /api/v1/runner/held-memory": NEEDS_TOKEN,
    "POST /api/v1/runner/leases/{lease}/heartbeat": NEEDS_TOKEN,
    "PUT /api/v1/runner/leases/{lease}/result": NEEDS_TOKEN,
}


def prepare(scene):
    scene.values["lease"] = "made-up"
