"""Visitors who use the pages over HTTP, without a browser."""

import html
import re
import socket
import threading
from contextlib import contextmanager

import httpx
from fastapi.testclient import TestClient

from app.integrations.github.oauth import CALLBACK_PATH
from app.web.server import address_of, http_server
from tests.world import API_TOKEN

PUBLIC_URL = "http://testserver"


class Person:
    def __init__(self, world, address=PUBLIC_URL):
        self.world = world
        self.client = TestClient(world.client.app, base_url=address, follow_redirects=False)

    def sign_in(self, login, destination="/"):
        """By way of the stand-in. Returns the service's last reply."""
        self.world.hub.app.callback_urls.append(self.world.services.settings.public_url + CALLBACK_PATH)
        authorize = self.get("/signin/github", next=destination).headers["location"]
        return self.get(httpx.get(f"{authorize}&login={login}").headers["location"])

    def get(self, path, **params):
        return self.client.get(path, params=params or None)

    def read(self, path, **params):
        """The page's words."""
        response = self.get(path, **params)
        assert response.status_code == 200, response.text
        return words(response)

    def post(self, path, files=None, **fields):
        return self.client.post(path, data={"csrf": self.csrf, **fields}, files=files)

    def submit(self, path, **fields):
        """The words of the page that the form leads to."""
        response = self.post(path, **fields)
        return words(self.get(response.headers["location"]) if response.is_redirect else response)

    @property
    def csrf(self):
        return field(self.get("/signin"), "csrf")


@contextmanager
def served(make_world, **options):
    """A world whose service listens at its public address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        world = make_world(public_url=address_of(listener), **options)
        world.hub.app.callback_urls.append(world.settings.public_url + CALLBACK_PATH)
        server = http_server(world.services)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield world
        finally:
            server.should_exit = True
            thread.join()


def signed_in(world, login):
    person = Person(world)
    assert person.sign_in(login).status_code == 303
    return person


def operator(world):
    person = Person(world)
    assert person.post("/signin", token=API_TOKEN).status_code == 303
    return person


def field(response, name):
    found = re.search(rf'name="{name}" value="([^"]*)"', response.text)
    return html.unescape(found[1]) if found else ""


def words(response):
    text = re.sub(r"</?(?:code|mark|span|a|strong|wbr)\b[^>]*>", "", response.text)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", text)).split())
