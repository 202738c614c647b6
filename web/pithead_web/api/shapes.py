"""What requests and answers have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from pithead.service.listing import Page
from pithead.service.results import MAX_PREDICTED_ROWS


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Paging(Request):
    page: int = Field(1, ge=1)
    per_page: int = Field(100, ge=1, le=1000)


class Paged(Answer):
    total: int
    page: int
    per_page: int


class RowsToScore(Request):
    rows: list[dict[str, Any]] = Field(description=f"Up to {MAX_PREDICTED_ROWS:,} objects, keyed by column.")


class Predictions(Answer):
    predictions: list[dict[str, Any]] = Field(description="One for each row. `problem` says what was wrong with it.")


class DatasetToScore(Request):
    dataset: str = Field(description="An id, or a name for its newest version.")


def page_of(page: Page[Any], items: list[Any] | None = None) -> dict[str, Any]:
    return vars(page) | {"items": page.items if items is None else items}
