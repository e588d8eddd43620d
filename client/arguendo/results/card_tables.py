"""A card of points as tables: its conditions, and the risk of each total."""

from arguendo.models import points_card
from arguendo.results.sheets import Sheet
from arguendo.results.tables import ResultTable
from arguendo_core.model.card_table import card_table
from arguendo_core.model.model import RuleModel


def printed(model: RuleModel | None) -> list[ResultTable]:
    """None, unless the model is a card."""
    if not (model and model.card):
        return []
    parts = [
        ("points", "Points for each condition that holds", points_card.conditions(model)),
        ("risks", "Risk by the total of points", points_card.risks(model)),
    ]
    return [
        ResultTable(name, title, header, rows) for name, title, (header, *rows) in parts if rows
    ]


def sheets(model: RuleModel) -> list[Sheet]:
    if not model.card:
        return []
    lines = [
        {
            "condition": model.words.body(rated.rule.body),
            "points": own,
            "rows": rated.support or None,
        }
        for rated, own in zip(model.rules, model.card.points, strict=True)
    ]
    totals = [
        {
            "total": own.points,
            "time": model.card.at,
            "risk": own.risk,
            "low": own.low,
            "high": own.high,
        }
        for own in card_table(model)
    ]
    return [Sheet("points", lines), Sheet("risks", totals)]
