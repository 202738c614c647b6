"""A real OpenID Connect provider on loopback: Debian's Glewlwyd, with a database of its own."""

import json
import secrets
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import requests
from joserfc.jwk import RSAKey

from tests import services
from tests.server import free_port

CLIENT_ID, CLIENT_SECRET, PASSWORD = "pithead", secrets.token_hex(), "a long password"
SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
PAGES = Path("/usr/share/glewlwyd/webapp")
MODULES = {"user": "user", "client": "client", "user_auth_scheme": "scheme", "plugin": "plugin"}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "application/javascript", ".json": "application/json"}


class Provider:
    def __init__(self, url):
        self.url, self.issuer = url, f"{url}/api/oidc"
        self.key = RSAKey.generate_key(parameters={"kid": "only", "alg": "RS256"})
        self._admin, self._known = requests.Session(), set()

    def call(self, method, path, body=None):
        reply = self._admin.request(method, f"{self.url}/api/{path}", json=body)
        assert reply.ok, (path, reply.status_code, reply.text)
        return reply

    def set_up(self, callback):
        self.call("POST", "auth/", {"username": "admin", "password": "password"})  # What a new database has.
        for kind in ("user", "client"):
            store = self.call("GET", f"mod/{kind}/database").json()
            store["parameters"]["pbkdf2-iterations"] = 1
            for name in ("groups", "nickname"):
                store["parameters"]["data-format"][name] = {"multiple": name == "groups", "read": True, "write": True}
            self.call("PUT", f"mod/{kind}/database", store)
            self.call("PUT", f"mod/{kind}/database/reset")
        claims = {"groups": "groups", "preferred_username": "nickname"}
        parameters = {
            "iss": self.issuer,
            "jwks-private": json.dumps({"keys": [self.key.as_dict(private=True)]}),
            "claims": [{"name": name, "user-property": source, "mandatory": True} for name, source in claims.items()],
            **dict.fromkeys(("access-token-duration", "refresh-token-duration", "code-duration"), 600),
            **dict.fromkeys(("auth-type-code-enabled", "pkce-allowed", "pkce-required", "jwks-show"), True),
        }
        self.call("POST", "mod/plugin/", {"module": "oidc", "name": "oidc", "parameters": parameters})
        client = {"client_id": CLIENT_ID, "name": "Pithead", "password": CLIENT_SECRET, "redirect_uri": [callback]}
        client |= {"authorization_type": ["code"], "token_endpoint_auth_method": ["client_secret_basic"]}
        self.call("POST", "client/", client | {"confidential": True, "enabled": True, "scope": []})

    def person(self, *groups, login=None, called=None):
        """Adds a person, or changes the one with that login, which it returns."""
        login = login or secrets.token_hex(4)
        body = {"username": login, "password": PASSWORD, "scope": ["openid"], "enabled": True}
        body |= {"groups": groups, "nickname": called or login}
        self.call(*(("PUT", f"user/{login}") if login in self._known else ("POST", "user/")), body)
        self._known.add(login)
        return login


@contextmanager
def glewlwyd(folder, callback):
    program, port = services.program("glewlwyd"), free_port()
    provider = Provider(f"http://127.0.0.1:{port}")
    with closing(sqlite3.connect(folder / "db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {SCHEMA.read_text()}")
    pages = shutil.copytree(PAGES, folder / "pages", ignore=shutil.ignore_patterns("config.json", "fonts"))
    shutil.copy(PAGES / "config.json" / "config.json", pages)
    settings = {"port": port, "bind_address": "127.0.0.1", "external_url": provider.url, "api_prefix": "api"}
    settings |= {"login_url": "login.html", "static_files_path": f"{pages}/", "cookie_secure": 0}
    settings |= {"log_mode": "console", "log_level": "WARNING", "admin_scope": "g_admin", "profile_scope": "g_profile"}
    settings |= {f"{kind}_module_path": f"/usr/lib/glewlwyd/{name}" for kind, name in MODULES.items()}
    types = ", ".join(f'{{extension = "{suffix}"; mime_type = "{kind}"}}' for suffix, kind in TYPES.items())
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    lines += [f'database = {{type = "sqlite3"; path = "{folder}/db"}}', f"static_files_mime_types = ({types})"]
    (folder / "conf").write_text("\n".join(lines))
    with services.running([program, f"--config-file={folder}/conf"], lambda: requests.get(f"{provider.url}/config").ok):
        provider.set_up(callback)
        yield provider
