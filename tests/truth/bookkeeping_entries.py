"""The numbers of a model and of its run that estimate nothing."""

from truth.entries import no_estimate

no_estimate(
    "a setting, repeated as it was given",
    *("Column.missing", "ColumnSettings.range", "Layout.header_row", "Layout.skip_rows"),
    *("Privacy.delta", "Privacy.epsilon", "PrivacyBound.delta", "PrivacyBound.epsilon"),
    *("File.version", "Metrics.at", "SiteMetrics.min_group"),
)
no_estimate(
    "a part of a term's definition, which its weight is for",
    *("Interval.above", "Interval.at_most", "Term.bounds"),
    *("LinearTerm.high", "LinearTerm.low", "LinearTerm.reference", "LinearTerm.shift"),
)
no_estimate("a copy of the counts in the table of effects", "LinearTerm.counts")
no_estimate(
    "what a run sent or spent, which the tests of the wire and the ledger count",
    *("Link.bytes", "Link.messages", "Link.rows", "Link.rules"),
    *("Overhead.metrics_report_bytes", "Overhead.retransmitted_bytes"),
    *("Metrics.coordinator_bytes_sent", "Metrics.round_trips", "Metrics.rounds", "Metrics.seconds"),
    "Metrics.round_trips_before_scoring",
    *(
        f"{record}.{cost}"
        for record in ("Metrics", "SiteMetrics")
        for cost in ("bytes_sent", "cpu_seconds", "induction_calls", "rows_exposed", "rows_shared")
    ),
    *("Metrics.rules_sent", "Metrics.rules_withheld"),
    *("SiteMetrics.rules_sent", "SiteMetrics.rules_withheld"),
)
no_estimate(
    "where a search stood on its way",
    *("Progress.loss", "Progress.round", "Progress.rows_shared", "Progress.rules"),
    *("SiteProgress.rows_shared", "SiteProgress.rules"),
)
no_estimate(
    "a count of the model's own rules",
    *("Metrics.contested_rules", "Metrics.rules", "Metrics.single_row_rules"),
)
no_estimate(
    "always empty for this outcome", "Classes.residuals", "Count.residuals", "Survival.residuals"
)
no_estimate(
    "what a study sent or was allowed to spend, which the tests of studies add up",
    *("AnalysisMetrics.epsilon", "StudyPrivacy.delta", "StudyPrivacy.epsilon"),
    "StudyPrivacy.epsilon_by_site",
    *(
        f"{record}.{cost}"
        for record in ("StudyMetrics", "AnalysisMetrics")
        for cost in ("bytes_sent", "coordinator_bytes_sent", "round_trips", "rows_shared")
    ),
)
