"""What an API token can be limited to. Within its limits it has its user's present role, and never more."""

from pydantic import Field
from sqlalchemy.orm import Session

from pithead.catalog.tables import Member, Project, Token, TokenScope, User, now
from pithead.engine.codec import Schema
from pithead.errors import InputError
from pithead.service.listing import Moment


class TokenLimits(Schema):
    project: str | None = Field(default=None, description="The only project it opens, which is also its default.")
    scope: TokenScope = Field(default="all", description="`scoring` only predicts.")
    expires_at: Moment | None = Field(default=None, description="A date or time. Without a zone, UTC.")

    def check(self, session: Session, user: User) -> None:
        if self.expires_at and self.expires_at <= now():
            raise InputError("expires_at: give a time in the future.", "expires_at")
        if self.project is not None:
            project, member = session.get(Project, self.project), session.get(Member, (user.name, self.project))
            if not (member or (project and user.role == "admin")):
                raise InputError(f'project: there is no project "{self.project}".', "project")


def limits_in_words(token: Token) -> list[str]:
    """Empty for a token that has none."""
    limits = (
        token.project and f"only in {token.project}",
        token.scope == "scoring" and "only for scoring",
        token.expires_at and f"until {token.expires_at:%Y-%m-%d %H:%M} UTC",
    )
    return [limit for limit in limits if limit]
