"""OpenID Connect, by authorization code with PKCE. Authlib checks the state, and everything about the ID token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from flask import abort
from werkzeug import Response

from pithead.service.identities import Identity
from pithead.settings import Settings

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_CLOCK_SKEW_SECONDS = 60
_WRONG_CLIENT = "The provider does not accept Pithead's client id or secret. Tell an admin."
# Anyone can put an error's text in a link, so the page has only words of our own.
_REFUSALS = {
    "access_denied": "The provider did not let you in, or you cancelled.",
    "mismatching_state": "That sign-in was not begun in this browser at this address, or it is too old. Try again.",
    "mismatching_issuer": "The provider calls itself by another name than PITHEAD_OIDC_ISSUER. Tell an admin.",
    "invalid_client": _WRONG_CLIENT,
    "unauthorized_client": _WRONG_CLIENT,
    "expired_token": "The provider's token has expired. Try again; if it recurs, an admin should check the clocks.",
}


def send_to_provider(settings: Settings, callback: str) -> Response:
    with _provider(settings) as provider:
        return provider.authorize_redirect(callback)


def identify(settings: Settings) -> Identity:
    """Who has come back from the provider with this request."""
    with _provider(settings) as provider:
        token = provider.authorize_access_token(leeway=_CLOCK_SKEW_SECONDS)
        if "id_token" not in token:
            raise AuthlibBaseError("missing_id_token")
        claims: dict[str, Any] = token["userinfo"]
        if settings.oidc_groups_claim not in claims and "userinfo_endpoint" in provider.server_metadata:
            claims = provider.userinfo(token=token) | claims
    groups = claims.get(settings.oidc_groups_claim) or []
    name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or claims["sub"]
    return Identity(claims["iss"], claims["sub"], str(name), groups if isinstance(groups, list) else [groups])


@contextmanager
def _provider(settings: Settings) -> Iterator[FlaskOAuth2App]:
    """It is discovered anew each time, which finds new keys, and an outage before the browser is sent into it."""
    try:
        yield FlaskOAuth2App(
            FlaskIntegration("oidc"),
            "oidc",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            issuer=settings.oidc_issuer,
            server_metadata_url=f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.oidc_scopes.split()])),
                "code_challenge_method": "S256",
                "default_timeout": _TIMEOUT_SECONDS,
            },
        )
    except AuthlibBaseError as error:
        logger.warning("Single sign-on failed: %r", str(error))
        abort(401, _REFUSALS.get(str(error.error), "The provider's answer was not valid. The server's log says why."))
    except requests.RequestException as error:
        logger.warning("The sign-on provider is not answering: %s", error)
        abort(503, "The sign-on provider is not answering. Try again later, or sign in with a password.")
