"""What a page leaves out, it names or leads to."""

import csv
import io
import re

from tests.classifiers.test_reading import SCREENSHOT, zipped
from tests.logs import COMPILE_ERROR
from tests.web.browsing import Person, operator, words


def test_try_reads_every_log_of_a_zip_and_names_the_rest(world):
    files = {"README.txt": "Logs", "logs/build.log": COMPILE_ERROR, "<b>.png": SCREENSHOT}
    page = words(operator(world).post("/try", files={"file": ("logs.zip", zipped(files))}))
    assert "The log alone says legit" in page
    assert "Skipped <b>.png: the file is binary" in page


def test_all_pull_requests_of_a_failure_are_paged_and_exported(world, repo, monkeypatch):
    monkeypatch.setattr("app.web.failures.SHOWN", 2)
    for _ in range(3):
        (pull := repo.open_pull(title="=1+1")).start_run("build").fail("build", COMPILE_ERROR)
    root, person = f"/repos/{repo.state.full_name}/failures", Person(world)
    path = f"{root}/{world.jobs(pull)['build']['findings'][0]['signature']}"

    def exported(path, *columns):
        rows = csv.DictReader(io.StringIO(person.get(path).content.decode("utf-8-sig")))
        return [tuple(row[column] for column in columns) for row in rows]

    pages = [person.read(path, page=page) for page in (1, 2)]
    assert [re.findall(r"#(\d) by", page) for page in pages] == [["3", "2"], ["1"]]
    assert [("Next" in page, "3 in this period" in page) for page in pages] == [(True, True), (False, True)]
    assert exported(f"{path}/pulls.csv", "number", "title") == [(number, "'=1+1") for number in "321"]
    assert exported(f"{root}.csv", "pulls") == [("#1 #2 #3",)]


def test_a_search_matches_only_what_is_shown(world, repo):
    repo.start_run("build").fail("build", f"Copyright {world.clock.now().year}\n{COMPILE_ERROR}")
    world.settle()
    for wanted, count in ((world.clock.now().year, "1 matching line"), ("##[", "0 matching lines")):
        assert count in Person(world).read(f"/repos/{repo.state.full_name}/jobs/1", q=wanted)
