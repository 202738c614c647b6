"""Where a page leads, and how it tells the scripts that send its forms."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from flask import flash, jsonify, redirect, request, url_for
from werkzeug import Response

from pithead.service.listing import Page


def is_from_script() -> bool:
    """Forms are sent by `forms.js`, so that a refusal appears beside its field and nothing typed is lost."""
    return request.headers.get("X-Requested-With") == "form"


def redirect_scripts(response: Response) -> Response:
    return jsonify(location=response.location) if is_from_script() and response.status_code in (302, 303) else response


def go(endpoint: str, /, message: str | None = None, **arguments: Any) -> Response:
    if message:
        flash(message)
    return redirect(url_for(endpoint, **arguments), 303)


def back(message: str | None = None) -> Response:
    """To the page that the form was on."""
    if message:
        flash(message)
    return redirect(within_site(re.sub(r"^https?://[^/]*", "", request.referrer or "")), 303)


def within_site(path: str | None) -> str:
    """The path if it cannot lead to another site, and otherwise the first page."""
    return path if path and re.fullmatch(r"/(?!/)[^\\\x00-\x20\x7f]*", path) else "/"


def with_query(**changes: Any) -> str:
    """This page's query with some arguments changed. Any other change leads back to page 1."""
    arguments = request.args.to_dict(flat=False) | {"page": None} | changes
    return "?" + urlencode({name: value for name, value in arguments.items() if value not in (None, [""])}, doseq=True)


def page_number() -> int:
    return max(1, request.args.get("page", 1, type=int))


def page_asked_for(fetch: Callable[[int], Page[Any]]) -> Page[Any]:
    """Past the end it is the last page: a list may shrink while someone is looking at it."""
    page = fetch(page_number())
    return page if page.page <= page.pages else fetch(page.pages)
