"""What a run with very many classes should be expected to cost."""

from arguendo_coordinator.runs.federation import Federation

# Rough rates for each class, from runs with 25 to 1,000 classes.
_SECONDS_PER_COLUMN, _SECONDS_PER_CELL = 0.026, 8e-6
_BYTES_PER_COLUMN, _MEMORY_PER_ROW = 33_000, 300
# With fewer, it is the table's size that takes the time, and that surprises nobody.
_MANY_CLASSES = 20


def warning(federation: Federation) -> str:
    """Empty unless the classes make the run take over a minute."""
    spec, classes = federation.spec, len(federation.schema.classes)
    columns, rows = len(federation.schema.columns), federation.rows
    minutes = classes * columns * (_SECONDS_PER_COLUMN + _SECONDS_PER_CELL * rows) / 60
    if spec.strategy != "sealed" or spec.epsilon or classes < _MANY_CLASSES or minutes < 1:
        return ""
    memory, sent = classes * rows * _MEMORY_PER_ROW, classes * columns * _BYTES_PER_COLUMN
    return (
        f"The target has {classes:,} classes, and the cost of {spec.strategy} grows in proportion "
        f"to them. Expect roughly {minutes:,.0f} min of computing and {memory / 1e6:,.0f} MB "
        f"of memory over all the sites, and {sent / 1e6:,.0f} MB sent by each. To spend less, join "
        "rare classes."
    )
