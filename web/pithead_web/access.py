"""Who may reach which route. Reading takes a viewer and anything else an analyst, unless the view says otherwise."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar
from urllib.parse import quote, urlencode

from apiflask import APIFlask, abort
from flask import current_app, g, redirect, request, session
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from pithead.catalog.tables import Role, User
from pithead.service import accounts, tickets
from pithead_web.context import site

View = TypeVar("View", bound=Callable[..., Any])
Audience = Role | Literal["anyone"]

SIGN_IN_PATH = "/sign-in"
_TICKET = "ticket"
_READING = ("GET", "HEAD", "OPTIONS")
_csrf = CSRFProtect()


def allow(audience: Audience) -> Callable[[View], View]:
    """Sets the least role that a view takes. Put it directly above the function."""

    def mark(view: View) -> View:
        view.audience = audience  # type: ignore[attr-defined]
        return view

    return mark


def audience_of(app: APIFlask, endpoint: str | None, method: str) -> Audience:
    if _is_static(endpoint):
        return "anyone"
    default: Audience = "viewer" if method in _READING or endpoint is None else "analyst"
    audience: Audience = getattr(app.view_functions.get(endpoint or ""), "audience", default)
    return audience


def is_for_programs() -> bool:
    """These routes take a token and never a cookie, so no other site can make a browser call them."""
    return request.path.startswith("/api/") or request.path in ("/metrics", "/healthz")


def guard(app: APIFlask) -> None:
    # Flask-WTF compares the referrer with the Host header, which proxies rewrite. `_check_origin` takes its place.
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None, WTF_CSRF_SSL_STRICT=False)
    _csrf.init_app(app)
    app.before_request(_admit)


def begin_session(user: User) -> None:
    _end_ticket()
    session.permanent = True
    session[_TICKET] = tickets.begin_session(site(), user)


def end_session() -> None:
    _end_ticket()
    session.clear()


def is_served_by_tls() -> bool:
    return request.is_secure or (site().settings.url or "").startswith("https://")


def _end_ticket() -> None:
    if key := session.pop(_TICKET, None):
        tickets.end_session(site(), key)


def _is_static(endpoint: str | None) -> bool:
    return (endpoint or "").rpartition(".")[2] == "static"


def _admit() -> ResponseReturnValue | None:
    if _is_static(request.endpoint):
        return None
    audience = audience_of(current_app, request.endpoint, request.method)  # type: ignore[arg-type]
    credentials = request.authorization
    token = credentials.token if credentials and credentials.type == "bearer" else None
    if token and (is_for_programs() or request.endpoint == "openapi.spec"):
        g.user = accounts.user_with_token(site(), token)
    elif not is_for_programs() and _TICKET in session:
        g.user = tickets.user_with_session(site(), session[_TICKET])
    else:
        g.user = None
    if audience != "anyone":
        if g.user is None and is_for_programs():
            abort(401, "Send a valid token as `Authorization: Bearer TOKEN`.", headers={"WWW-Authenticate": "Bearer"})
        if g.user is None:
            wanted = f"{quote(request.path)}?{request.query_string.decode(errors='replace')}".rstrip("?")
            return redirect(
                f"{SIGN_IN_PATH}?{urlencode({'next': wanted})}" if request.method == "GET" else SIGN_IN_PATH
            )
        if not accounts.includes(g.user.role, audience):
            abort(403, f"This takes the role {audience}, and {g.user.name} has the role {g.user.role}.")
    if not is_for_programs() and request.method not in _READING:
        _check_origin()
        _csrf.protect()
    return None


def _check_origin() -> None:
    """Besides its CSRF token, a form must come from Pithead's own pages: a neighboring site can plant a cookie."""
    if relation := request.headers.get("Sec-Fetch-Site"):
        is_own = relation in ("same-origin", "none")
    elif source := request.origin or request.referrer:
        own = {_origin(url) for url in (request.host_url, site().settings.url) if url} - {None}
        is_own = _origin(source) in own or not is_served_by_tls()
    else:
        is_own = not request.is_secure
    if not is_own:
        abort(400, "This form did not come from Pithead's pages. Behind a proxy, set PITHEAD_URL to their address.")


def _origin(url: str) -> tuple[str | None, str | None, int] | None:
    try:
        parts = parse_url(url)
    except LocationParseError:
        return None
    return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)
