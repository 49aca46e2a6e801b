"""Walks every route as a stranger, a reader, and a writer of another repository."""

import re
import runpy
from pathlib import Path

import pytest
import sqlalchemy as sa

from app.builds.finding_tables import StoredFinding
from app.core.all_tables import all_tables
from tests.web.browsing import PUBLIC_URL, Person, signed_in
from tests.web.walking import MARKER, Scene
from tests.world import InlineWorld

FEATURES = [runpy.run_path(str(path)) for path in sorted((Path(__file__).parent / "expectations").glob("*.py"))]
EXPECTED = {route: expect for feature in FEATURES for route, expect in feature["EXPECTED"].items()}


def routes_of(router, prefix=""):
    for route in router.routes:
        if included := getattr(route, "original_router", None):
            yield from routes_of(included, prefix + route.include_context.prefix)
        else:
            methods = set(getattr(route, "methods", ["GET"])) - {"HEAD"}
            yield from (f"{method} {prefix}{route.path}" for method in methods)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with InlineWorld(tmp_path_factory.mktemp("routes"), public_url=PUBLIC_URL) as world:
        repo, other = (
            world.repository(f"example/{MARKER}", private=True),
            world.repository("example/other", private=True),
        )
        repo.state.roles["reader"], other.state.roles["outsider"] = "read", "write"
        log = f"src/{MARKER}.c:3:1: error: unknown type name '{MARKER}'"
        landed = repo.push(message=MARKER)
        repo.start_run(MARKER).fail(MARKER, log)
        pull = repo.open_pull(title=MARKER, branch=MARKER)
        pull.start_run(MARKER).fail(MARKER, log)
        other.open_pull()
        world.settle()
        finding = world.rows(StoredFinding)[-1]
        values = {"owner": "example", "repo": MARKER, "number": 1, "verb": "rerun", "sha": landed.sha}
        scene = Scene(world, repo, pull, {**values, "job_id": finding.execution_id, "signature": finding.signature})
        for feature in FEATURES:
            feature.get("prepare", lambda _: None)(scene)
        yield scene


def visit(person, route, values):
    expect, (method, path) = EXPECTED[route], route.split()
    query, form = ({k: v.format(**values) for k, v in given.items()} for given in (expect.query, expect.form))
    body = {"json": expect.json} if expect.json is not None else {"data": {**form, "csrf": person.csrf}}
    path = re.sub(r":\w+}", "}", path).format(**values)
    return person.client.request(method, path, params=query, **({} if method == "GET" else body))


def stored(world):
    with world.database.read() as session:
        return {name: session.execute(sa.select(table)).all() for name, table in all_tables().tables.items()}


def test_every_route_has_an_expectation(scene):
    unmatched = set(routes_of(scene.world.client.app)) ^ set(EXPECTED)
    assert not unmatched, f"Add these to expectations/, or remove them from there: {sorted(unmatched)}"


@pytest.mark.parametrize("who", ["stranger", "reader", "outsider"])
def test_each_visitor_gets_what_is_expected(scene, who):
    person = Person(scene.world) if who == "stranger" else signed_in(scene.world, who)
    routes = sorted(EXPECTED, key=lambda route: route == "POST /signout")
    replies = {route: visit(person, route, scene.values) for route in routes}
    assert {r: reply.status_code for r, reply in replies.items()} == {r: getattr(EXPECTED[r], who) for r in routes}
    # A sign-in link repeats the address that was asked for.
    telling = [r for r, reply in replies.items() if MARKER in re.sub(r'href="/signin[^"]*"', "", reply.text)]
    assert len(telling) > 10 if who == "reader" else telling == []
    assert all("default-src 'none'" in reply.headers["content-security-policy"] for reply in replies.values())


def test_a_private_repository_looks_like_none(scene):
    person = signed_in(scene.world, "outsider")
    for route in (route for route in EXPECTED if "{repo}" in route):
        private, absent = (visit(person, route, scene.values | {"repo": name}) for name in (MARKER, "absent"))
        assert (private.status_code, private.text) == (absent.status_code, absent.text), route


def test_ids_do_not_reach_across_repositories(scene):
    person = signed_in(scene.world, "outsider")
    for route in (route for route in EXPECTED if route.startswith("GET") and "{repo}" in route):
        assert MARKER not in visit(person, route, scene.values | {"repo": "other"}).text, route


def test_a_get_changes_nothing(scene):
    person = signed_in(scene.world, "maintainer")
    person.get("/")
    before, writes = stored(scene.world), len(scene.world.requests("POST", "/repos/"))
    for route in (route for route in EXPECTED if route.startswith("GET")):
        visit(person, route, scene.values)
    assert stored(scene.world) == before
    assert len(scene.world.requests("POST", "/repos/")) == writes


def test_no_post_works_without_its_token(scene):
    person = signed_in(scene.world, "maintainer")
    forms = [r for r in EXPECTED if r.startswith("POST") and EXPECTED[r].json is None and r != "POST /signin"]
    assert {person.post(route.split()[1].format(**scene.values), csrf="").status_code for route in forms} == {403}
