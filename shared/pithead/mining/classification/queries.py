"""The frame of a model's SQL export."""


def header(column: str) -> str:
    return f'-- Adds the column "{column}" to every row. Replace "data" with the name of your table.\n'


def query(column: str, expression: str) -> str:
    return f'{header(column)}SELECT *,\n    {expression} AS "{column}"\nFROM "data"\n'
