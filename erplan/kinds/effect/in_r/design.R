# The design matrices and coefficients that every type of outcome uses. trial/comparison.R comes before this.

is_test <- function(term) term %in% c("log_rank", "gray", "cmh", "fisher")

# The rows as a method sees them: `adjusted` with covariates and strata, `mantel_haenszel` with strata, others neither.
data_for <- function(method) {
  d <- everyone
  unused <- switch(method, adjusted = "^$", mantel_haenszel = "^covariate", "^(covariate|stratum)")
  d[columns_like(d, unused)] <- NULL
  strata <- d[columns_like(d, "^stratum")]
  d$block <- if (length(strata)) as.integer(interaction(strata, drop = TRUE)) else rep(1, nrow(d))
  d
}

covariate_matrix <- function(d, with_strata = TRUE) {
  model.matrix(reformulate(c("1", covariates_of(d, with_strata))), droplevels(d))[, -1, drop = FALSE]
}

# The coefficient of `last` in a model that also has `others` and the covariates: its estimate, se and df.
# `fit(d, x)` gives those of the last column of x. It is NA if that column is aliased, or if the estimate is infinite.
last_coefficient <- function(d, fit, last, others, stratified) {
  base <- if (stratified) outer(d$block, unique(d$block), "==") + 0 else matrix(1, nrow(d))
  x <- cbind(covariate_matrix(d, with_strata = !stratified), others, last) + 0
  kept <- is_independent(x, base)
  if (!kept[ncol(x)]) return(c(estimate = NA, se = NA, df = Inf))
  fit(d, unname(x[, kept, drop = FALSE]))
}

# A coefficient that runs to infinity has a model-based standard error in the thousands, or is itself absurd.
finite <- function(estimate, model_se, se = model_se) {
  if (!isTRUE(abs(estimate) < 100 && model_se > 0 && model_se <= 300)) return(c(estimate = NA, se = NA, df = Inf))
  c(estimate = unname(estimate), se = if (isTRUE(se > 1e-5 * model_se)) unname(se) else NA, df = Inf)
}

# An arm against another, from one model of all the arms.
arm_coefficient <- function(d, fit, arm, versus, stratified = FALSE) {
  if (!all(c(arm, versus) %in% d$arm)) return(c(estimate = NA, se = NA, df = Inf))
  others <- outer(as.character(d$arm), setdiff(arms, c(arm, versus)), "==")
  last_coefficient(d, fit, d$arm == arm, others, stratified)
}

dose_coefficient <- function(d, fit, stratified = FALSE) {
  unit <- max(diff(range(d$dose)), 1e-300)
  last_coefficient(d, fit, d$dose / unit, NULL, stratified) / c(unit, unit, 1)
}

two_arms <- function(d, arm, versus) {
  d <- d[d$arm %in% c(arm, versus), ]
  d$arm <- factor(d$arm, c(versus, arm))
  d
}

NOT_STANDARD <- "it is doubly robust, and no standard R package has this estimator"

# Each type of outcome defines `compare` and `trend`, and any of these that it has.
count_events <- function(d) NULL
put_means <- function(d, method) NULL
put_checks <- function(d, method) NULL
put_descriptions <- function(d) NULL

# Each arm's least-squares mean by emmeans, which is told of any factor that is nested in another.
# `covariance(fit)` is NULL where the model gives none.
put_least_squares_means <- function(d, method, fit_to, covariance, back) {
  d <- droplevels(d)
  if (nlevels(d$arm) < 2) return(skip(method, "mean", "emmeans needs two arms with patients"))
  covariates <- covariates_of(d)
  fit <- fit_to(reformulate(c("arm", covariates), "y", intercept = FALSE), d)
  v <- covariance(fit)
  has_errors <- !is.null(v)
  if (!has_errors) v <- diag(sum(!is.na(coef(fit))))
  grid <- emmeans::ref_grid(
    fit, data = d, vcov. = v, cov.keep = character(), offset = 0, nesting = nesting_of(d[covariates]), rg.limit = 1e6
  )
  means <- as.data.frame(summary(emmeans::emmeans(grid, "arm"), infer = FALSE))
  doubt <- if (isTRUE(max(diag(v)) > 1e5) && !identical(back, identity)) "a coefficient of R's model is infinite" else ""
  for (arm in arms) {
    row <- means[match(arm, means$arm), ]
    df <- if (is.na(row$df) || !has_errors) Inf else row$df
    rounding <- if (identical(back, identity)) 1e-12 * max(abs(d$y)) else 0
    estimate <- if (isTRUE(abs(row$emmean) < rounding)) 0 else row$emmean
    se <- if (has_errors && isTRUE(row$SE > rounding)) row$SE else NA
    put(method, "mean", wald(estimate, se, confidence, df, back), "emmeans", arm = arm, doubt = doubt)
  }
}
