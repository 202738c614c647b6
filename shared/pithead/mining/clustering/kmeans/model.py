"""A model that gives each row the nearest of its centers, in Pithead or as SQL."""

import numpy as np

from pithead.data.preparation.encoders import sql_number
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.duck import identifier
from pithead.mining.clustering.kmeans.assignment import nearest_centers
from pithead.mining.clustering.model import ClusterModel

_TERMS_IN_A_GROUP = 100
"""Databases limit the depth of an expression, which a long sum would pass."""


@record
class CentersModel(ClusterModel):
    centers: Floats
    """By label, in prepared units."""

    def label(self, values: Floats) -> Ints:
        return nearest_centers(np.require(values, np.float64, ["C", "W"]), self.centers)

    def exports(self) -> dict[str, str]:
        return {"model.sql": self.sql()} if self.preparation.has_sql else {}

    def sql(self) -> str:
        """One expression over the source columns, whose length grows with the centers' cells and no faster."""
        columns = self.preparation.columns
        # The expression's own names must not hide a column.
        own = "center"
        while any(name.lower().startswith(own) for name in columns):
            own += "_"
        gaps = [f"({feature} - {own}_{n})" for n, feature in enumerate(self.preparation.sql())]
        terms = [f"{gap} * {gap}" for gap in gaps]
        groups = [terms[start : start + _TERMS_IN_A_GROUP] for start in range(0, len(terms), _TERMS_IN_A_GROUP)]
        distance = " +\n      ".join("(" + " +\n       ".join(group) + ")" for group in groups)
        names = ", ".join(f"{own}_{name}" for name in ("rank", "number", *range(len(gaps))))
        values = ",\n    ".join(
            f"({label}, {number}, {', '.join(map(sql_number, center))})"
            for label, (number, center) in enumerate(zip(self.numbers, self.centers, strict=True))
        )
        joiner = " OR " if self.preparation.screen.complete else " AND "
        unusable = joiner.join(f"{identifier(name)} IS NULL" for name in columns)
        return (
            "-- The cluster of a row. Use it as: SELECT *, <this expression> AS cluster FROM your_table\n"
            f"CASE WHEN {unusable} THEN NULL ELSE (\n"
            f"  WITH {own}s ({names}) AS (VALUES\n    {values})\n"
            f"  SELECT {own}_number FROM (\n"
            f"    SELECT {own}_rank, {own}_number,\n      {distance} AS {own}_distance\n"
            f"    FROM {own}s) AS {own}_distances\n"
            f"  ORDER BY {own}_distance, {own}_rank LIMIT 1\n"
            ") END\n"
        )
