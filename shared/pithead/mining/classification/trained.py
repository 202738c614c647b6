"""A predictor, with the rows kept from it and how it did on them: what versions are compared by."""

from pithead.engine.codec import record
from pithead.mining.classification.merit import Merit
from pithead.mining.classification.predictor import Predictor
from pithead.mining.classification.residuals import Interval
from pithead.mining.contract import Model
from pithead.mining.splitting.hashing import RowHash
from pithead.mining.splitting.periods import Periods


@record
class Trained(Model):
    method: str
    predictor: Predictor
    row_hash: RowHash
    held_out: bool
    """Whether the tenth of the rows that `holding` picks was kept out of training."""
    accuracy: float | None
    """On rows it had not seen, when it was made."""
    merit: Merit | None = None
    """On the same rows."""
    time: str | None = None
    latest: Periods | None = None
    """The held-out tenth, if it was picked by time."""
    interval: Interval | None = None
    """For a number."""
    with_reasons: bool = False

    @property
    def holding(self) -> RowHash | Periods:
        return self.latest or self.row_hash
