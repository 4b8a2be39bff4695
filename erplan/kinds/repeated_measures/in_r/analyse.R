# Goes through the plan's methods.

primary <- match(plan$primary_visit, visits)
NO_JACKKNIFE <- "its jackknife would take R too long, so only the estimates are recomputed"

analysis_of <- function(d, method, structure) {
  if (method == "mmrm") return(mmrm_analysis(d, structure))
  if (plan$imputation == "jackknife") return(jackknife_analysis(d, method, structure))
  rubin_analysis(d, method, plan$methods[[method]]$completed)
}

patients_of <- function(d, method, arm) sum(d$arm == arm & (method != "mmrm" | rowSums(!is.na(d$y)) > 0))

statistics_of <- function(analysis, weights, at) {
  statistics <- contrast(analysis$estimate(weights, at), "")$statistics
  if (isTRUE(analysis$lacks_errors)) statistics["estimate"] else statistics
}

put_estimates <- function(analysis, method, at, prefix, visit) {
  put_here <- function(term, weights, ...) {
    put(method, paste0(prefix, term), statistics_of(analysis, weights, at), analysis$package, visit = visit, ...,
      doubt = analysis$doubt)
  }
  for (arm in arms) put_here("mean", weights_of(arm), arm = arm)
  pairs <- combn(arms, 2)
  for (k in seq_len(ncol(pairs))) put_here("difference", weights_of(pairs[2, k], pairs[1, k]), arm = pairs[2, k],
    versus = pairs[1, k])
}

put_method <- function(method, given) {
  analysis <- analysis_of(everyone, method, given$structure)
  for (j in seq_along(visits)) put_estimates(analysis, method, j, "", visits[j])
  put_estimates(analysis, method, seq_along(visits), "average_", NA)
  if (method == "mmrm") return(put_the_models_own(analysis, given$structure))
  if (isTRUE(analysis$lacks_errors)) return(skip(method, "", NO_JACKKNIFE))
  for (arm in plan$tipped) attempt(method, c("tipping_point", "tipping_boundary", "tipping_map"),
    put_tipping_points(analysis, method, arm))
  for (arm in if (plan$imputation == "rubin") arms[-1]) {
    found <- analysis$estimate(weights_of(arm, arms[1]), primary)
    error <- ifelse(found["error"] > 1e-9 * found["se"], found["error"], 0)
    put(method, "monte_carlo_error", c(se = error), "stats", arm = arm, versus = arms[1], visit = plan$primary_visit)
  }
  if (!is.null(given$responded)) put_responders(analysis, method, given$responded)
}

put_subgroups <- function(method, column, subgroup) {
  put_here <- function(term, statistics, package, ...) {
    put(method, term, statistics, package, variable = subgroup$variable, visit = plan$primary_visit, ...)
  }
  put_here("subgroup_missing", c(n = sum(is.na(everyone[[column]]))), "base")
  estimates <- list()
  is_doubtful <- FALSE
  for (k in which(nzchar(subgroup$structures))) {
    d <- everyone[everyone[[column]] %in% subgroup$levels[k], ]
    analysis <- analysis_of(d, method, subgroup$structures[k])
    is_doubtful <- is_doubtful || nzchar(analysis$doubt) || isTRUE(analysis$lacks_errors)
    for (arm in arms[-1]) {
      statistics <- statistics_of(analysis, weights_of(arm, arms[1]), primary)
      counts <- c(n_arm = patients_of(d, method, arm), n_versus = patients_of(d, method, arms[1]))
      put_here("subgroup_effect", c(statistics, n = sum(counts), counts), analysis$package, arm = arm,
        versus = arms[1], level = subgroup$levels[k], doubt = analysis$doubt)
      if (isTRUE(statistics["se"] > 0)) estimates[[arm]] <- rbind(estimates[[arm]], statistics[c("estimate", "se")])
    }
  }
  if (is_doubtful) return(skip(method, "interaction", "R does not recompute the standard error in every subgroup"))
  for (arm in arms[-1]) {
    own <- estimates[[arm]]
    statistic <- if (NROW(own) > 1) deviance(lm(own[, 1] ~ 1, weights = own[, 2]^-2)) else NA
    put_here("interaction", chi_square(statistic, NROW(own) - 1, "")$statistics, "stats", arm = arm, versus = arms[1])
  }
}

put_descriptions <- function(arm) {
  for (j in seq_along(visits)) {
    put("descriptive", "summary", described(everyone$y[everyone$arm == arm, j]), "stats", arm = arm, visit = visits[j])
  }
  y <- course$y[course$arm == arm, , drop = FALSE]
  last <- dropout_of(y) - 1
  put_pattern <- function(has_it, ...) put("descriptive", "pattern", c(n = sum(has_it), percent = 100 * mean(has_it)),
    "base", arm = arm, ...)
  put_pattern(complete.cases(y), level = "complete")
  put_pattern(!complete.cases(y) & last == length(visits), level = "with_gaps")
  put_pattern(last == 0, level = "no_outcome")
  for (j in seq_along(visits)) put_pattern(last == j, level = "dropout", visit = visits[j])
}

for (method in names(plan$methods)) {
  given <- plan$methods[[method]]
  is_drawn <- method != "mmrm" && plan$imputation == "rubin"
  for (arm in arms) {
    put(method, "patients", c(population = sum(course$arm == arm), n = patients_of(everyone, method, arm)), "base",
      arm = arm)
  }
  skip(method, "covariance_structure", "R is told which structure to fit, and its covariance is compared")
  skip(method, "overlap", "it describes the propensity model, which is not refitted")
  if (plan$imputed) {
    skip(method, "", "its confounders were imputed at random")
    next
  }
  if (!nzchar(given$structure)) {
    skip(method, "", "erplan could fit no covariance structure")
  } else if (is_drawn && is.null(given$completed)) {
    skip(method, "", "its imputed values are too many to hand to R")
  } else {
    attempt(method, "", put_method(method, given))
  }
  for (column in if (method == names(plan$methods)[1]) names(plan$subgroups)) {
    for (term in c("subgroup_effect", "interaction")) {
      skip(method, term, if (is_drawn) "each subgroup has random imputations of its own" else "erplan could fit no covariance structure")
    }
    if (!is_drawn) attempt(method, c("subgroup_effect", "interaction"),
      put_subgroups(method, column, plan$subgroups[[column]]))
  }
}
for (arm in arms) put_descriptions(arm)
for (term in c("intercurrent_events", "set_aside")) skip("descriptive", term,
  "R is given the values that the strategies left")
