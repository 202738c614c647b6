"""The web server behind real nginx, which ends TLS."""

import re
import signal
import socket
from contextlib import contextmanager

import pytest
import requests
import trustme

from tests import services
from tests.browser.chromium import EXECUTABLE, button, chromium
from tests.server import REPOSITORY, Server, free_port, until

PASSWORD = "a long password"
DOCUMENTED = re.search(r"```nginx\n.*?proxy_pass .*?;(.*?)}", (REPOSITORY / "docs/deployment.md").read_text(), re.S)[1]
DIRECTIVES = {
    "none": "",
    "scheme": "proxy_set_header X-Forwarded-Proto $scheme;",
    "host without port": "proxy_set_header Host $host; proxy_set_header X-Forwarded-Proto $scheme;",
    "documented": DOCUMENTED,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    services.program("nginx")
    folder, port, authority = tmp_path_factory.mktemp("proxy"), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    public = f"https://127.0.0.1:{port}"
    server = Server(folder, url=public, trusted_proxy="127.0.0.1", redis_url=f"unix://{folder}/absent")
    server.folder, server.public, server.public_port = folder, public, port
    server.process = server.launch("web", "--port", server.port)
    try:
        until(lambda: requests.get(f"{server.url}/sign-in").ok, 180, "the start")
        server.client.post("/users", name="vera", role="admin", password=PASSWORD)
        yield server
    finally:
        server.stop()


@contextmanager
def nginx(server, directives):
    folder, address = server.folder, ("127.0.0.1", server.public_port)
    temporary = [f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(temporary)}
            server {{
                listen 127.0.0.1:{server.public_port} ssl;
                ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;
                location / {{ proxy_pass {server.url}; {directives} }}
            }}
        }}""")
    command = [services.program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with services.running(command, lambda: socket.create_connection(address).close(), signal.SIGTERM):
        yield


@pytest.mark.parametrize("directives", DIRECTIVES)
def test_people_sign_in_and_other_sites_cannot_post(server, directives):
    with nginx(server, DIRECTIVES[directives]), requests.Session() as browser:
        browser.trust_env, browser.verify = False, str(server.folder / "authority.pem")
        page = browser.get(f"{server.public}/queue?page=1")
        form = dict(re.findall(r'name="(csrf_token|next)" value="(.*?)"', page.text))
        form |= {"name": "vera", "password": PASSWORD}
        own = {"Referer": f"{server.public}/queue"}
        assert browser.post(page.url, form, headers={"Origin": "https://elsewhere.test"}).status_code == 400
        assert browser.post(page.url, form | {"csrf_token": ""}, headers=own).status_code == 400
        assert browser.post(page.url, form, headers=own).url == f"{server.public}/queue?page=1"
        assert all(cookie.secure for cookie in browser.cookies)
        assert browser.post(f"{server.public}/queue/long/pause", form, headers=own).url == f"{server.public}/queue"


@pytest.mark.skipif(not EXECUTABLE, reason="needs Chromium")
def test_a_real_browser_signs_in(server):
    with nginx(server, DIRECTIVES["host without port"]), chromium() as browser:
        page = browser.new_page(ignore_https_errors=True)
        page.goto(f"{server.public}/account")
        page.get_by_label("Name").fill("vera")
        page.get_by_label("Password").fill(PASSWORD)
        button(page, "Sign in").click()
        page.get_by_role("heading", name="Your account").wait_for()
        assert page.url == f"{server.public}/account"
