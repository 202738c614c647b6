"""What requests and answers have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pithead.service.listing import Page


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Paging(Request):
    page: int = Field(1, ge=1)
    per_page: int = Field(100, ge=1, le=1000)


class Waiting(BaseModel):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for the end. A busy server may answer sooner.")


class Paged(Answer):
    total: int
    page: int
    per_page: int


def page_of(page: Page[Any], items: list[Any] | None = None) -> dict[str, Any]:
    return vars(page) | {"items": page.items if items is None else items}
