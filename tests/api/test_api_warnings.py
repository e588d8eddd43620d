"""What a caller in Python is warned of, who sees no summary."""

import arguendo
from support.cohorts import cohort, dealt


def test_the_warnings_about_a_model_are_among_the_results():
    table = cohort("time", 120)
    guidance = {"include": ["age > 500"], "search": False}
    warnings = arguendo.learn(dealt(table, 2), "died", guidance=guidance).warnings
    assert any(warning.startswith("column 'days' looks like a follow-up") for warning in warnings)
    assert any(warning.startswith("the rows do not determine") for warning in warnings)
