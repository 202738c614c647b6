"""What a log can be asked, and which method answers."""

from pithead.mining.customers.roles import Roles


def questions_for(log: Roles) -> dict[str, str]:
    """By the method's name. The first is what a clustering of the log's lines was probably meant to be."""
    asked = {
        "customer_segments": "Who are my customers?",
        "customer_outlook": "Who will come back, and what will they spend?",
    }
    return asked | ({"next_purchases": "What will each buy next?"} if log.item else {})
