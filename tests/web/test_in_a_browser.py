"""Chromium against the service and the stand-in, both on loopback."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from app.cli.demo.github.people import create_repository
from tests.logs import CONDA, CUSPARSE
from tests.web.browsing import served
from tests.world import ProcessWorld, wait_for

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("no Chromium: put one on PATH, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """It fails its test on a script's error, a breach of the content policy, or a request that leaves loopback."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda r: (faults.append(r.request.url), r.abort()))
        yield page
    assert faults == []


def link_in(comment, label):
    return re.search(rf"\[{label}\]\(([^)]+)\)", comment)[1]


def test_from_the_comment_to_a_confirmed_verdict(make_world, page):
    with served(make_world) as world:
        repo = world.repository(private=True)
        repo.state.roles["contributor"] = "read"
        pull = repo.open_pull("contributor")
        run = pull.start_run("docs").fail("docs", CONDA)
        page.goto(link_in(world.comment(pull), "rerun"))
        page.get_by_role("main").get_by_role("link", name="Sign in").click()
        page.get_by_role("link", name="Continue with GitHub").click()
        page.get_by_role("link", name="contributor").click()
        page.get_by_role("button", name="Rerun").press("Enter")
        expect(page.get_by_role("status")).to_have_text("The rerun is queued.")
        world.settle()
        expect(page.locator(".standing")).to_have_text("checking")
        assert run.run.attempt == 2
        run.succeed()
        world.wait(seconds=15)
        expect(page.locator(".standing")).to_have_text("confirmed")
        expect(page.locator("#announcer")).to_contain_text("All green")
        expect(page.get_by_role("status")).to_have_count(0)
        pull.push()
        world.settle()
        expect(page.locator(".heading")).to_contain_text(pull.sha[:7])


def test_a_verdict_is_overridden_by_keyboard_among_many_jobs(make_world, page):
    with served(make_world) as world:
        names = [f"build {number}" for number in range(7)]
        pull = world.repository().open_pull()
        run = pull.start_run(*names)
        for name in names:
            run.fail(name, CUSPARSE)
        address = link_in(world.comment(pull), "Dashboard")
        page.goto(f"{world.settings.public_url}/signin/github?next={urlsplit(address).path}")
        page.get_by_role("link", name="maintainer").click()
        page.wait_for_url(address)
        override = page.locator("summary", has_text="Override build 6")
        expect(override).to_be_hidden()
        page.get_by_text("3 more jobs failed this way").press("Enter")
        override.press("Enter")
        expect(page.locator(".popup[open] select")).to_be_focused()
        expect(page.locator(".popup[open] button")).to_be_in_viewport()
        page.keyboard.type("infra")
        page.keyboard.press("Tab")
        page.keyboard.type("An old image\n")
        expect(page.get_by_role("status")).to_have_text("The verdict is overridden.")
        assert [world.verdict(pull, name) for name in names[-2:]] == ["legit tentative", "infra confirmed"]


def test_on_a_phone_the_log_opens_at_the_cause_and_no_page_is_too_wide(make_world, page):
    with served(make_world) as world:
        repo, name = world.repository(), "build " + "long" * 30
        repo.start_run(name).fail(name, CUSPARSE)
        pull = repo.open_pull(title="x" * 200, branch="y" * 200)
        pull.start_run(name).fail(name, "...\n" * 600 + CUSPARSE + "...\n" * 100)
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(link_in(world.comment(pull), "diagnosis") + "#log")
        expect(page.locator(".window .cause")).to_be_in_viewport()
        for link in ("a.button:has-text('Log')", ".excerpt .cause a"):
            page.goto(link_in(world.comment(pull), "Dashboard"))
            page.locator(link).click()
            expect(page.locator(".window .cause[data-focus]")).to_be_in_viewport(ratio=1)
        tabs = [link.evaluate("link => link.href") for link in page.locator(".tabs a").all()]
        for url in (page.url, link_in(world.comment(pull), "Dashboard"), *tabs):
            page.goto(url)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, url


def test_from_the_printed_link_to_the_first_comment(make_fresh, page):
    world = make_fresh(ProcessWorld)
    page.goto(wait_for(lambda: re.search(r"http\S+/setup/start\S+", world.server.output.read_text()))[0])
    page.get_by_role("button", name="Create the App on GitHub").click()
    page.get_by_role("link", name="Create GitHub App").wait_for()
    page.go_back()
    page.get_by_label("Organisation").fill("example")
    page.get_by_role("button", name="Create the App on GitHub").click()
    page.get_by_role("link", name="Create GitHub App for example").click()
    page.get_by_role("link", name="Install the App").click()
    page.get_by_role("button", name="Install").click()
    expect(page.get_by_text("Nothing to fix")).to_be_visible()
    expect(page.locator("[aria-current=step]")).to_have_text("Push a commit")
    pull = create_repository(world.hub, "example/solver").open_pull()
    pull.start_run("docs").fail("docs", CONDA)
    for delivery in world.take_webhooks():
        world.client.post(world.hub.app.hook_url, **delivery.request(world.hub.app.webhook_secret)).raise_for_status()
    page.goto(link_in(wait_for(lambda: world.own_comments(pull))[0].body, "diagnosis"))
    expect(page.get_by_role("heading", name="conda could not download")).to_be_visible()
