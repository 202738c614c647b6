"""Who may reach which route. Reading takes a viewer and anything else an analyst, unless the view says otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from apiflask import APIFlask, abort
from flask import current_app, g, redirect, request
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_url
from flask_wtf import CSRFProtect

from pithead.catalog.tables import Role, User
from pithead.service import accounts
from pithead_web.context import site

View = TypeVar("View", bound=Callable[..., Any])
Audience = Role | Literal["anyone"]

SIGN_IN_PATH = "/sign-in"
_csrf = CSRFProtect()


@dataclass
class SignedIn(UserMixin):  # type: ignore[misc]
    """A user as Flask-Login's `login_user` takes them."""

    user: User

    def get_id(self) -> str:
        return self.user.session_key


def allow(audience: Audience) -> Callable[[View], View]:
    """Sets the least role that a view takes. Put it directly above the function."""

    def mark(view: View) -> View:
        view.audience = audience  # type: ignore[attr-defined]
        return view

    return mark


def audience_of(app: APIFlask, endpoint: str | None, method: str) -> Audience:
    if _is_static(endpoint):
        return "anyone"
    default: Audience = "viewer" if method in ("GET", "HEAD", "OPTIONS") or endpoint is None else "analyst"
    audience: Audience = getattr(app.view_functions.get(endpoint or ""), "audience", default)
    return audience


def is_for_programs() -> bool:
    """These routes take a token and never a cookie, so no other site can make a browser call them."""
    return request.path.startswith("/api/") or request.path in ("/metrics", "/healthz")


def guard(app: APIFlask) -> None:
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None)
    _csrf.init_app(app)
    LoginManager(app, add_context_processor=False).user_loader(
        lambda key: (user := accounts.user_with_session(site(), key)) and SignedIn(user)
    )
    app.before_request(_admit)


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
    else:
        g.user = None if is_for_programs() else getattr(current_user, "user", None)
    if audience != "anyone":
        if g.user is None and is_for_programs():
            abort(401, "Send a valid token as `Authorization: Bearer TOKEN`.", headers={"WWW-Authenticate": "Bearer"})
        if g.user is None:
            return redirect(login_url(SIGN_IN_PATH, request.url if request.method == "GET" else None))
        if not accounts.may(g.user, audience):
            abort(403, f"This takes the role {audience}, and {g.user.name} has the role {g.user.role}.")
    if not is_for_programs():
        _csrf.protect()
    return None
