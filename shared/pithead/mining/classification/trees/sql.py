"""A tree as a SQL query that answers for rows just as the model does, gaps and unseen categories included."""

from pithead.data.preparation import CategoryEncoder
from pithead.data.preparation.encoders import sql_number
from pithead.engine.duck import identifier, literal
from pithead.mining.classification.queries import header, query
from pithead.mining.classification.trees.layout import BLEND, CUT, OTHERWISE
from pithead.mining.classification.trees.wording import Wording

_BLENDING = "-- A row that meets a gap or an unseen category goes down every branch, and blends their shares.\n"


def tree_sql(tree: Wording) -> str:
    label = _label(tree, 0, "    ")
    if not (tree.tree.nodes[:, OTHERWISE] == BLEND).any():
        return query("predicted_value" if tree.tree.regression else "predicted_label", label)
    target, classes = tree.target, [literal(name) for name in tree.target.classes]
    names = [identifier(f"predicted_share_{n}") for n in range(1, len(classes) + 1)]
    shares = "".join(f",\n    {_share(tree, 0, n)} AS {name}" for n, name in enumerate(names))
    if target.threshold is None:
        largest = [" AND ".join(f"{name} >= {other}" for other in names[n + 1 :]) for n, name in enumerate(names[:-1])]
        cases, otherwise = dict(zip(largest, classes, strict=False)), classes[-1]
    else:
        cases = {f"{names[target.case]} >= {sql_number(target.threshold)}": classes[target.case]}
        otherwise = classes[1 - target.case]
    blended = "CASE" + "".join(f" WHEN {test} THEN {name}" for test, name in cases.items()) + f" ELSE {otherwise} END"
    return (
        f"{header('predicted_label')}{_BLENDING}SELECT *,\n    COALESCE({label}, {blended}) "
        f'AS "predicted_label"\nFROM (SELECT *{shares}\nFROM "data") AS "blended"\n'
    )


def _label(tree: Wording, node: int, indent: str) -> str:
    """NULL for a row that has to be blended."""
    tests = _tests(tree, node)
    if not tests:
        return sql_number(tree.answers[node, 0]) if tree.tree.regression else literal(tree.labels[node])
    inner, otherwise = indent + "    ", min(tests) + tree.tree.nodes[node, OTHERWISE]
    lines = [f"WHEN {test} THEN {_label(tree, child, inner)}" for child, test in tests.items() if child != otherwise]
    if otherwise in tests:
        lines.append(f"ELSE {_label(tree, otherwise, inner)}")
    return "CASE" + "".join(f"\n{inner}{line}" for line in lines) + f"\n{indent}END"


def _share(tree: Wording, node: int, label: int) -> str:
    tests = _tests(tree, node)
    if not tests:
        return sql_number(tree.answers[node, label])
    known = _among(tree, node, sum(tree.branches(node).values())) if len(tests) > 2 else " OR ".join(tests.values())
    terms = [
        f"CASE WHEN {test} THEN 1 WHEN {known} THEN 0 ELSE {sql_number(tree.sizes[child] / tree.sizes[node])} END "
        f"* {_share(tree, child, label)}"
        for child, test in tests.items()
    ]
    return f"({' + '.join(terms)})"


def _tests(tree: Wording, node: int) -> dict[int, str]:
    branches = tree.branches(node)
    if not branches or not tree.attribute(node).ordered:
        return {child: _among(tree, node, allowed) for child, allowed in branches.items()}
    attribute, cut = tree.attribute(node), tree.tree.nodes[node, CUT]
    [value] = tree.preparation.encoder(attribute.column).sql()
    if cut == 0:
        return dict(zip(branches, [f"{value} IS NULL", f"{value} IS NOT NULL"], strict=True))
    edge = sql_number(attribute.edges[cut - 1])
    return dict(zip(branches, [f"{value} <= {edge}", f"{value} > {edge}"], strict=True))


def _among(tree: Wording, node: int, allowed: int) -> str:
    encoder = tree.preparation.encoder(tree.attribute(node).column)
    assert isinstance(encoder, CategoryEncoder)
    places = [place for place in range(len(encoder.levels)) if allowed >> place + 1 & 1]
    if not places:
        return "FALSE"
    if encoder.bins:
        return f"({encoder.sql()[0]}) IN ({', '.join(map(str, places))})"
    value = f"TRIM(CAST({identifier(encoder.name)} AS VARCHAR))"
    if encoder.pooled and places[-1] == len(encoder.levels) - 1:
        others = ["", *(level for place, level in enumerate(encoder.levels) if not allowed >> place + 1 & 1)]
        return f"{value} NOT IN ({', '.join(map(literal, others))})"
    return f"{value} IN ({', '.join(literal(encoder.levels[place]) for place in places)})"
