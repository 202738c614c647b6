"""The installation and the user behind the current request."""

from flask import current_app, g

from pithead.catalog.tables import User
from pithead.service.site import Site


def site() -> Site:
    found: Site = current_app.extensions["pithead"]
    return found


def user() -> User:
    found: User = g.user
    return found
