"""The installation and the user behind the current request."""

from flask import current_app, g

from pithead.catalog.tables import User
from pithead.service.site import Site


def site() -> Site:
    """As the request's project sees it."""
    if "site" not in g:
        g.site = current_app.extensions["pithead"].for_one_request()
    found: Site = g.site
    return found


def user() -> User:
    found: User = g.user
    return found
