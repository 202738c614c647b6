"""A page's address names its project: `/p/payroll/jobs`, or `/jobs` in `default`.

Nothing remembers a chosen project, so each tab, link and form stays in its own.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import request

from pithead.catalog.tables import DEFAULT_PROJECT

_PREFIXED = re.compile(r"/p/([a-zA-Z0-9._-]+)(/.*)?", re.DOTALL)
_KEY = "pithead.project"


def without_prefixes(app: WSGIApplication) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if parts := _PREFIXED.fullmatch(environ.get("PATH_INFO", "")):
            environ = environ | {_KEY: parts[1], "PATH_INFO": parts[2] or "/"}
        return app(environ, start_response)

    return answer


def addressed_project() -> str | None:
    return request.environ.get(_KEY)


def prefix(project: str | None) -> str:
    return "" if project in (None, DEFAULT_PROJECT) else f"/p/{project}"


def this_page_in(project: str | None) -> str:
    return f"{prefix(project)}{quote(request.path)}?{request.query_string.decode(errors='replace')}".rstrip("?")
