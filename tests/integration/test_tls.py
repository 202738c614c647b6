"""`pithead up` with a certificate and a key."""

import json

import pytest
import requests
import trustme
from click.testing import CliRunner
from cryptography.hazmat.primitives import serialization

from pithead import Client
from pithead.cli import main
from pithead.cli.up import own_url
from pithead.errors import PitheadError
from pithead.settings import Settings
from tests.server import Server, environment, until


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority")
    hosts = {"own": ["*.example.test", "localhost", "127.0.0.1"], "wildcard": ["*.example.test"]}
    for name, names in hosts.items():
        issued = authority.issue_cert(*names)
        issued.cert_chain_pems[0].write_to_path(folder / name)
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    authority.issue_cert("localhost", key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(folder / "rsa.key")
    key = serialization.load_pem_private_key((folder / "own.key").read_bytes(), None)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"x")
    (folder / "locked.key").write_bytes(key.private_bytes(*form))
    return folder


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tls-certificate absent --tls-key own.key", "absent cannot be read: No such file"),
        ("--tls-certificate own --tls-key absent", "absent cannot be read: No such file"),
        ("--tls-certificate own --tls-key wildcard.key", "does not belong to the first certificate"),
        ("--tls-certificate own --tls-key rsa.key", "does not belong to the first certificate"),
        ("--tls-certificate own.key --tls-key own", "own.key holds no certificate"),
        ("--tls-certificate own --tls-key locked.key", "has a passphrase"),
        ("--tls-certificate own", "holds no private key"),
        ("--tls-key own.key", "needs its certificate"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(files, monkeypatch, options, message):
    monkeypatch.setattr("os.environ", environment())
    monkeypatch.chdir(files)
    result = CliRunner().invoke(main, ["web", *options.split()])
    assert result.exit_code == 1
    assert message in result.output


def test_the_address_is_one_that_the_certificate_names(files):
    own, wildcard = (Settings(tls_certificate=files / name, url=None) for name in ("own", "wildcard"))
    assert own_url(own, "127.0.0.1", 1) == "https://127.0.0.1:1"
    assert own_url(own, "::1", 1) == "https://localhost:1"
    with pytest.raises(PitheadError, match="Set PITHEAD_URL"):
        own_url(wildcard, "127.0.0.1", 1)
    wildcard.url = "https://mine.example.test/"
    assert own_url(wildcard, "127.0.0.1", 1) == "https://mine.example.test"


def test_it_serves_https_to_those_who_trust_its_authority(files, tmp_path, monkeypatch):
    server, authority = Server(tmp_path), str(files / "authority")
    url, tls = f"https://127.0.0.1:{server.port}", ["--tls-certificate", files / "own", "--tls-key", files / "own.key"]
    server.process = server.launch("up", "--port", server.port, "--workers", 1, "--no-browser", *tls, ca_file=authority)
    try:
        until(lambda: f"ready at {url}," in server.log.read_text(), 180, "the start")
        assert json.loads((server.home / "running.json").read_text())["url"] == url
        assert [cookie.secure for cookie in requests.get(f"{url}/sign-in", verify=authority).cookies] == [True]

        monkeypatch.setattr("os.environ", server.environment)
        assert "owner" in CliRunner().invoke(main, ["users"]).output
        assert CliRunner().invoke(main, ["link"]).output.startswith(f"{url}/sign-in?key=")

        monkeypatch.setattr("os.environ", environment(home=tmp_path / "elsewhere", tls_certificate=files / "own"))
        assert CliRunner().invoke(main, ["alive", "web", "--port", str(server.port)]).exit_code == 0
        with pytest.raises(PitheadError, match=r"is not trusted: unable to get local issuer.*PITHEAD_CA_FILE"):
            Client(url, server.token).get("/users")
        monkeypatch.setenv("PITHEAD_CA_FILE", authority)
        assert Client(url, server.token).get("/users")["items"][0]["name"] == "owner"
    finally:
        assert server.stop() == []
