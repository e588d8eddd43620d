"""Those of scikit-learn's checks that do not apply."""


def inapplicable_checks(estimator):
    if getattr(estimator, "strategy", "sealed") != "sealed":
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "a weight of 2 is not two rows"}
