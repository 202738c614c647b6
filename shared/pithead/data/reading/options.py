"""What a user can say about a file, and the limits on what is read."""

from pithead.data.dataset import Layout
from pithead.engine.codec import Schema, record
from pithead.engine.options import option


@record
class Source:
    """A stored original."""

    key: str
    filename: str


class ReadOptions(Schema):
    layout: Layout | None = option(None, "Layout", "A table with columns, one basket a line, or one sequence a line.")


@record
class Limits:
    upload_bytes: int = 10 * 10**9
    partition_rows: int = 2**18
    partition_cells: int = 2**21
