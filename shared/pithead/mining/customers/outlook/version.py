"""One fit's forecasters, and the state of the log that they came from."""

from pithead.engine.codec import record
from pithead.mining.customers.history import History
from pithead.mining.customers.outlook.forecaster import Forecaster
from pithead.mining.customers.roles import Roles


@record
class Version:
    roles: Roles
    horizon: int
    as_of: int
    end: int
    """The day after the last purchase. No outcome reaches beyond it, however late `as_of` is."""
    forecaster: Forecaster
    tested: Forecaster | None
    """Fitted a horizon before the end, if there was enough to learn from by then."""
    history: History
    auc: float | None = None

    @property
    def event(self) -> str:
        return "purchase" if self.roles.has_amount or self.roles.quantity else "visit"

    @property
    def outcome(self) -> str:
        """The answer that is totaled and tested, besides the probability."""
        return "spend" if self.roles.has_amount else "visits"

    def blind_from(self, day: int) -> Forecaster | None:
        """The forecaster if it has seen nothing from that day on, or else the backtest's."""
        return self.forecaster if self.end <= day else self.tested
