"""Signing in, by link or by password, and out."""

from flask import Blueprint, g, redirect, render_template, request
from flask.typing import ResponseReturnValue

from pithead.errors import InputError
from pithead.service import accounts, tickets
from pithead_web.access import SIGN_IN_PATH, allow, begin_session, end_session
from pithead_web.context import site
from pithead_web.pages.navigation import go, within_site

routes = Blueprint("sign_in", __name__)


@routes.get(SIGN_IN_PATH)
@allow("anyone")
def form() -> ResponseReturnValue:
    # A HEAD is a link checker's, and must not use the link up.
    key = request.args.get("key") if request.method == "GET" else None
    if key and (user := tickets.redeem_link(site(), key)):
        begin_session(user)
    elif g.user is None:
        return render_template("sign_in.html", stale_link=bool(key)), 401 if key else 200
    return redirect(within_site(request.args.get("next")))


@routes.post(SIGN_IN_PATH)
@allow("anyone")
def with_password() -> ResponseReturnValue:
    name, password = request.form.get("name", ""), request.form.get("password", "")
    user = accounts.user_with_password(site(), name, password, request.remote_addr or "")
    if user is None:
        raise InputError("The name or the password is wrong.", "password")
    begin_session(user)
    return redirect(within_site(request.form.get("next")), 303)


@routes.post("/sign-out")
@allow("viewer")
def sign_out() -> ResponseReturnValue:
    end_session()
    return go("sign_in.form")
