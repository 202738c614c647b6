"""Signing in, by link, by password or through a provider, and out."""

from flask import Blueprint, abort, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from pithead.errors import InputError
from pithead.service import accounts, audit, identities, tickets
from pithead.settings import Settings
from pithead_web.access import SIGN_IN_PATH, allow, begin_session, end_session
from pithead_web.context import site
from pithead_web.pages.navigation import go, within_site

routes = Blueprint("sign_in", __name__)

_CALLBACK_PATH = f"{SIGN_IN_PATH}/provider/callback"
_NEXT = "next"
_STALE_LINK = "That link has expired or been used. Each works once, within 15 minutes."
_NO_GROUP = "You are in no group that has access to Pithead. Ask an admin to add you to one."


@routes.get(SIGN_IN_PATH)
@allow("anyone")
def form() -> ResponseReturnValue:
    # A HEAD is a link checker's, and must not use the link up.
    key = request.args.get("key") if request.method == "GET" else None
    if key and (user := tickets.redeem_link(site(), key)):
        begin_session(user, "link")
    elif g.user is None:
        return _page(request.args.get("next"), _STALE_LINK if key else None), 401 if key else 200
    return redirect(within_site(request.args.get("next")))


@routes.post(SIGN_IN_PATH)
@allow("anyone")
def with_password() -> ResponseReturnValue:
    name, password = request.form.get("name", ""), request.form.get("password", "")
    user = accounts.user_with_password(site(), name, password, request.remote_addr or "")
    if user is None:
        raise InputError("The name or the password is wrong.", "password")
    begin_session(user, "password")
    return redirect(within_site(request.form.get("next")), 303)


@routes.get(f"{SIGN_IN_PATH}/provider")
@allow("anyone")
def to_provider() -> ResponseReturnValue:
    settings = _provider_settings()
    from pithead_web import oidc

    session[_NEXT] = within_site(request.args.get("next"))
    try:
        return oidc.send_to_provider(settings, (settings.url or request.host_url).rstrip("/") + _CALLBACK_PATH)
    except HTTPException as failure:
        return _page(session.pop(_NEXT), failure.description), failure.code or 500


@routes.get(_CALLBACK_PATH)
@allow("anyone")
def from_provider() -> ResponseReturnValue:
    settings = _provider_settings()
    from pithead_web import oidc

    wanted = session.pop(_NEXT, None)
    try:
        identity = oidc.identify(settings)
    except HTTPException as failure:
        audit.record_failed_sign_in(site(), None, identities.METHOD)
        return _page(wanted, failure.description), failure.code or 500
    if (user := identities.admit(site(), identity)) is None:
        return _page(wanted, _NO_GROUP), 403
    begin_session(user, identities.METHOD)
    return redirect(within_site(wanted), 303)


@routes.post("/sign-out")
@allow("user")
def sign_out() -> ResponseReturnValue:
    end_session()
    return go("sign_in.form")


def _provider_settings() -> Settings:
    return site().settings if site().settings.oidc_issuer else abort(404, "Single sign-on is not set up here.")


def _page(wanted: str | None, problem: str | None) -> str:
    has_provider = bool(site().settings.oidc_issuer)
    return render_template("sign_in.html", next=within_site(wanted), problem=problem, has_provider=has_provider)
