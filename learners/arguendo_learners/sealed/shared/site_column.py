"""Site effects under noise: the site is one more column, and each baseline a rule on it.

A baseline that a site fitted by itself would let one row move the sums of all its others.
"""

from dataclasses import replace

from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.settings.spec import RunSpec

SITE = ""  # no table has a column of this name, and it sorts first


def predictors(schema: Schema, spec: RunSpec) -> Schema:
    """With only the columns that terms may use."""
    schema = spec.response.predictors(schema) if spec.response else schema
    if spec.epsilon and spec.site_effects:
        return replace(schema, columns=(Column(SITE, Kind.CATEGORY), *schema.columns))
    return schema
