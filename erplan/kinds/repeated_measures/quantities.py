"""What the analysis estimates, as a report presents it."""

from erplan.kinds.repeated_measures import terms
from erplan.report.comparisons import Quantity
from erplan.terms import DIFFERENCE

DIFFERENCE_IN_MEANS = Quantity(DIFFERENCE, "Difference in means", "value", of="mean")
RESPONDERS = Quantity(terms.RESPONDERS, "Responders", "percent")
RESPONDER_DIFFERENCE = Quantity(terms.RESPONDER_DIFFERENCE, "Difference", "percent")
RESPONDER_ODDS_RATIO = Quantity(terms.RESPONDER_ODDS_RATIO, "Marginal odds ratio", "ratio")

METHOD_NAMES = {
    terms.MMRM: "MMRM",
    terms.MISSING_AT_RANDOM: "Missing at random",
    terms.JUMP_TO_REFERENCE: "Jump to reference",
    terms.COPY_REFERENCE: "Copy reference",
    terms.COPY_INCREMENTS: "Copy increments in reference",
}
STRUCTURE_NAMES = {
    "unstructured": "unstructured",
    "toeplitz_heterogeneous": "heterogeneous Toeplitz",
    "toeplitz": "Toeplitz",
    "ar1_heterogeneous": "heterogeneous AR(1)",
    "ar1": "AR(1)",
    "compound_symmetry": "compound symmetry",
}
