from io import BytesIO

import httpx
import pytest

from app.core.errors import RateLimited, RemoteError, UserError
from app.integrations.github.connection import Connection
from app.integrations.github.etags import PageCache
from app.integrations.github.limits import seconds_to_wait
from classifiers.models import LogError


@pytest.fixture
def api(world, repo):
    return world.services.github.repository(repo.state.full_name, None)


def test_an_installation_token_is_kept_until_it_nears_its_end(world, api):
    for minutes, tokens in ((0, 1), (50, 1), (6, 2)):
        world.clock.sleep(minutes * 60)
        api.details()
        assert len(world.requests("POST", "/access_tokens")) == tokens


def test_a_revoked_installation_token_is_replaced(world, repo, api):
    api.details()
    world.hub.tokens.clear()
    assert api.details().id == repo.state.id


def test_a_wrong_token_names_the_cause(make_world):
    world = make_world(app=False, github_token="wrong")
    with pytest.raises(RemoteError, match="401: Bad credentials"):
        world.services.github.login()


def test_a_key_file_that_is_no_key_names_the_setting(make_world, tmp_path):
    (tmp_path / "key.pem").write_text("not a key")
    with pytest.raises(UserError, match=r"CITRIAGE_GITHUB_PRIVATE_KEY_FILE .* is not the App's private key"):
        make_world(github_private_key_file=str(tmp_path / "key.pem"))


def test_lists_are_paged_and_asked_again_with_their_etags(world, repo, api):
    run = repo.start_run(*(f"job {number}" for number in range(250)))
    for _ in range(2):
        assert len({job.id for job in api.jobs(str(run.run.id))}) == 250
    assert [exchange.status for exchange in world.requests("GET", "/jobs$")] == [200] * 3 + [304] * 3


def test_the_item_after_a_full_last_page_is_seen(repo, api):
    pull = repo.open_pull()
    for _ in range(100):
        pull.review("reviewer", "COMMENTED")
    assert len(list(api.reviews(pull.number))) == 100
    pull.review("maintainer", "CHANGES_REQUESTED")
    assert list(api.reviews(pull.number))[-1].state == "CHANGES_REQUESTED"


def test_a_next_page_on_another_origin_gets_no_request(world):
    asked = []

    def answer(request):
        asked.append(request.url.host)
        return httpx.Response(200, json=[], headers={"Link": '<https://elsewhere.test/2>; rel="next"'})

    http = httpx.Client(transport=httpx.MockTransport(answer))
    connection = Connection(http, "https://api.test", lambda _: "token", world.clock, PageCache())
    with pytest.raises(RemoteError, match="another host"):
        list(connection.each("/pulls"))
    assert asked == ["api.test"]


def test_a_renamed_repository_is_followed(repo, api):
    repo.state.former_names.append(repo.state.full_name)
    repo.state.full_name = "example/renamed"
    assert api.details().full_name == "example/renamed"


@pytest.mark.parametrize("status", [502, 0])
def test_reads_are_retried_a_bounded_number_of_times(world, repo, api, status):
    world.github.misbehave("GET", "/pulls$", status=status, times=2)
    assert list(api.pulls()) == []
    world.github.misbehave("GET", "/pulls$", status=status, times=100)
    with pytest.raises(RemoteError) as error:
        list(api.pulls())
    assert not error.value.is_refusal
    assert len(world.requests("GET", "/pulls$")) == 6


@pytest.mark.parametrize("status", [502, 0])
def test_a_post_of_unknown_fate_is_not_repeated(world, repo, api, status):
    pull = repo.open_pull()
    world.github.misbehave("POST", "/comments$", status=status, takes_effect=True)
    with pytest.raises(RemoteError):
        api.create_comment(pull.number, "Hello")
    assert len(pull.state.comments) == 1


def test_a_short_rate_limit_is_waited_out_even_for_a_post(world, repo, api):
    pull, began = repo.open_pull(), world.clock.now()
    world.github.misbehave("POST", "/comments$", status=429, headers={"Retry-After": "3"})
    api.create_comment(pull.number, "Hello")
    assert len(pull.state.comments) == 1
    assert (world.clock.now() - began).total_seconds() >= 3


def test_no_request_leaves_until_a_used_up_limit_resets(world, api):
    reset = str(int(world.clock.now().timestamp()) + 600)
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
    world.github.misbehave("GET", "/pulls$", status=403, message="API rate limit exceeded", headers=headers)
    for _ in range(2):
        with pytest.raises(RateLimited) as limited:
            list(api.pulls())
        assert 590 < limited.value.seconds < 602
    assert len(world.requests("GET", "/pulls$")) == 1
    world.clock.sleep(601)
    assert list(api.pulls()) == []


@pytest.mark.parametrize(
    ("status", "message", "streak", "seconds"),
    [
        (403, "You have exceeded a secondary rate limit", 0, 60),
        (429, "", 2, 240),
        (403, "Resource not accessible by integration", 0, None),
        (403, "This workflow is already running", 0, None),
    ],
)
def test_a_refusal_is_a_rate_limit_only_if_it_says_so(world, status, message, streak, seconds):
    assert seconds_to_wait(status, {"x-ratelimit-remaining": "4000"}, message, world.clock.now(), streak) == seconds


def test_a_minutes_writes_are_limited_and_the_last_are_kept_for_new_comments(world, repo, api):
    pull = repo.open_pull()
    comments = [api.create_comment(pull.number, "Hello") for _ in range(60)]
    with pytest.raises(RateLimited):
        api.edit_comment(comments[0].id, "Edited")
    comments += [api.create_comment(pull.number, "Hello") for _ in range(20)]
    with pytest.raises(RateLimited) as limited:
        api.create_comment(pull.number, "One too many")
    world.clock.sleep(limited.value.seconds + 1)
    api.edit_comment(comments[0].id, "Edited")
    assert (len(pull.state.comments), pull.state.comments[0].body) == (80, "Edited")


def test_a_log_comes_through_the_redirect_without_credentials(repo, api):
    """The stand-in's other origin refuses a request that has any."""
    job = repo.start_run("build").fail("build", "error").job("build")
    api.download_log(str(job.id), file := BytesIO(), 10_000)
    assert file.getvalue() == job.log
    with pytest.raises(LogError, match="larger than the limit of 10 bytes"):
        api.download_log(str(job.id), BytesIO(), 10)
