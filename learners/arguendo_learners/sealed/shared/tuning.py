"""The search's tuned constants. `benchmarks/tuning.py` shows what each does to the results.

Amounts of loss are in log-likelihood. A ridge is the precision of a weight's prior.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # Prices: what a term must earn.

    # The price of a test, over the logarithm of the choices behind it. It starts strict, which
    # keeps the model empty on noise, and turns lenient with a signal: weak rules then help.
    strict: float = 1.1
    lenient: float = 0.75
    # The same two for each weight that the data decide.
    strict_freedom: float = 0.9
    lenient_freedom: float = 0.3
    # The log Bayes factor at which prices are fully lenient.
    convincing: float = 20.0
    # Prices stay strict if the data, and not the ridge, decide less than this share of the main
    # effects' weights. Chance rules would take up what the ridge holds back, and oust those.
    least_weak_freedom: float = 0.85
    # Neighbouring thresholds, and similar sets, cover much the same rows, and so count as this
    # share of their choices. Letting missing values in is one more small choice.
    threshold_choices: float = 0.5
    set_choices: float = 0.7
    missing_choices: float = 0.5
    # Each word that a reader must take in has to save this share of the null loss. More gives
    # shorter models of large tables, and worse ones.
    word: float = 1e-4
    # A rule on most rows, or a slope beside bands, is hard to read: it counts as so many words.
    awkward_words: float = 10.0
    # The log prior odds against a weight that reverses its crude effect, or a condition that goes
    # against its column's own effect. Each also counts as so many words.
    reversal: float = 3.0
    reversal_words: float = 30.0
    # A weak effect that saves less is not worth a line.
    weak_price: float = 0.08

    # Ridges.

    # That on the terms which a search found is estimated, and multiplied by `caution`. The more of
    # the loss is unexplained, the more is added: a rule is chosen for a weight that is partly luck.
    caution: float = 0.55
    caution_if_unexplained: float = 1.5
    # Terms that may all be chance are shrunk this much harder: twice over if a search chose them.
    shrinkage_without_signal: float = 3.0
    # Under this ridge on the weak effects, a standard deviation moves the log odds by about 0.5.
    # More is not weak.
    least_weak_ridge: float = 8.0
    # A main effect with less variance, as on 1% of the rows, has to prove itself. One with less
    # than the second is shrunk as if it had that, so that a rare finding is not presumed huge.
    rarest_weak: float = 0.01
    least_weak_variance: float = 0.05

    # How many columns matter.

    # Before the data are seen, about 30, however many were recorded: so most of a narrow table's,
    # and few of a wide one's. A standard deviation of such a column moves the log odds by about
    # `real_size`. Each guess holds within a factor whose logarithm is its spread.
    real_columns: float = 30.0
    real_columns_spread: float = 1.5
    real_size: float = 0.2
    real_size_spread: float = 1.25
    # The degrees of freedom of the real effects' distribution, which is Student's t.
    slab_degrees: float = 8.0
    # A column that is as likely real as not adds nothing to the predictions, and misleads a reader.
    # So the toll is doubled, until the column has these log odds: a local false discovery rate of
    # a quarter.
    toll_margin: float = 1.1

    # The room in a round, which trades bytes and time against what can be found.

    # Counter-rules from all the sites together, and the width of each site's beam.
    counter_rules: int = 16
    beam: int = 3
    # Bins in a round's gradient histograms, over all their parents.
    histogram_bins: int = 2800
    # Slices of rows that a moved threshold or a dropped condition would add or remove.
    amendments: int = 120
    # Candidates that are weighed exactly: new rules, amended ones, slopes, the last round's
    # runners-up, and plainer ways to say what some rules say.
    fresh_rules: int = 24
    amended_rules: int = 14
    slopes: int = 6
    runners_up: int = 4
    rewrites: int = 8
    # So many of the candidates' conditions are also weighed alone, or more while the question has
    # fewer terms than the second number.
    conditions: int = 8
    weighed: int = 100
    # Additions and swaps in one plan, for each 30 terms allowed.
    moves: int = 10
    # An addition that saves less than this share of the plan's first waits for the next round,
    # whose candidates are fitted to a better model.
    patience: float = 0.08

    # The rounds.

    # With one more for each 5 terms allowed.
    rounds: int = 6
    # Questions in the average round, which holds a run to 75 round trips. A family whose own
    # parameters change as the model grows needs all its rounds.
    questions: float = 4.0
    # A round asks only some of the questions, so it takes so many idle ones to stop.
    idle_rounds: int = 2
    # Large main effects may imitate rules that pay only together. One round lets those in at this
    # discount.
    discount: float = 0.5
    # The published model is in bands, so every so many rounds the search goes on from those.
    band_every: int = 4

    # The shapes of terms.

    # Two terms that share this much of their rows are near-duplicates, and one can join only in the
    # other's place. From the second share up they are kin, and a swap of them is trusted.
    near_duplicates: float = 0.9
    kin: float = 0.5
    # With a smaller share of the rows between its limits, a slope is a step.
    least_slope: float = 0.05
    # A median in this first part of a column's range calls for a logarithm.
    skewed: float = 0.25

    # Under noise. A study's size is its loss's curvature over the noise of a screening that had the
    # whole budget.

    # Shares of the budget: the least that is worth a question; the most for the classes' sizes;
    # that for each question about a family's parameters, and for each survey of the residuals; the
    # least and most for the histograms; and, of what the rounds spend, the most for screening.
    least_share: float = 0.005
    class_share: float = 0.06
    family_share: float = 0.045
    survey_share: float = 0.03
    least_histogram_share: float = 0.06
    most_histogram_share: float = 0.15
    screening_share: float = 0.5
    # A named fit gives this part of its steps' budget to the unadjusted effects, if their noise is
    # then at most so many times chance's.
    unadjusted_share: float = 0.1
    unadjusted_noise: float = 2.0
    # The first steps only find their way, and get this part of a later one's share.
    first_steps: float = 0.4
    # The histograms get what brings their noise down to this part of the rows.
    histogram_precision: float = 1 / 25
    # From this size on a study gets a round of screening, which also looks inside one rule. So many
    # doublings of the size buy one more of each. From a third of it, a study gets a second step.
    size_for_a_round: float = 75.0
    doublings: float = 1.5
    # A bin holds so many times a screening's noise in curvature, so that it shows through.
    bin_noises: float = 4.0
    # The main effects that are measured together: a dozen, and so many for each unit of size, up to
    # the most. Each adds to the noise on the others.
    effects_for_size: float = 2.0
    most_effects: int = 60
    # Before the data are seen, they are expected to give the scores this variance in all, within a
    # factor whose logarithm is the second number.
    weak_total: float = 0.3
    weak_total_spread: float = 1.5
    # In a first step, which may be the only one, chance counts so many times.
    first_caution: float = 3.0
    # A term is not worth a line if it saves under the first share of what all do. Nor is it if it
    # saves under the second, and under `weak_price` too.
    idle_share: float = 0.001
    faint_share: float = 0.01
    # Prior standard deviations: of a rule's weight in log odds, of a named one's, which only keeps
    # noise from making it absurd, and of the factor that recalibrates a model.
    typical_weight: float = 0.7
    named_weight: float = 3.0
    recalibration_spread: float = 0.5
    # Log prior odds against a rule inside another.
    interaction_cost: float = 1.5
    # Under heavy noise, a term with these log odds gets a Newton step to prove itself.
    least_log_odds: float = -2.5
    # A row of standardised terms is cut to this share of the typical row's length. That, and the
    # limits, are widened as long as a step's noise stays under the second share of chance's.
    radius: float = 0.6
    slight_noise: float = 0.3


TUNING = Tuning()
