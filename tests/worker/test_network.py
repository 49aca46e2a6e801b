import ssl

import pytest
import trustme

from app.core.errors import RemoteError, UserError
from tests.worker.servers import recording_server


def test_a_private_certificate_authority_is_trusted_only_when_named(make_world, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with recording_server(tls) as server:
        with pytest.raises(RemoteError, match="CERTIFICATE_VERIFY_FAILED"):
            make_world(app=False, github_api_url=server.url).services.github.login()
        trusting = make_world(app=False, github_api_url=server.url, ca_file=tmp_path / "ca.pem")
        assert trusting.services.github.login() == "someone"


def test_a_file_that_holds_no_authority_is_named(make_world, tmp_path):
    (tmp_path / "ca.pem").write_text("nothing")
    with pytest.raises(UserError, match=r"CITRIAGE_CA_FILE .* holds no certificate"):
        make_world(ca_file=tmp_path / "ca.pem")


def test_requests_go_through_the_proxy(make_world, monkeypatch):
    with recording_server() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        world = make_world(app=False)
        assert world.services.github.login() == "someone"
        assert (proxy.received, world.github.exchanges) == ([(f"{world.github.url}/user", None)], [])
