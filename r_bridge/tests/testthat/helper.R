effect_plan <- function(...) {
  keys <- list(kind = "effect", treatment = "supp", control = "VC", outcome = "len", randomized = TRUE)
  list(study = list(id = "teeth", seed = 100, subject = FALSE), analyses = list(growth = utils::modifyList(keys, list(...))))
}

run_quietly <- function(plan, ...) run_plan(plan, tempfile(), progress = FALSE, ...)
