# The data and design matrices that every type of outcome uses. `trial` has the rows, and `plan` the options.

arms <- plan$arms
confidence <- plan$confidence
everyone <- data.frame(trial)
everyone$arm <- factor(everyone$arm, arms)
is_test <- function(term) term %in% c("log_rank", "gray", "cmh", "fisher")
columns_like <- function(d, pattern) grep(pattern, names(d), value = TRUE)

# A missing category is a level of its own. A missing number is the median, with a column that marks it.
for (name in columns_like(everyone, "^(covariate|stratum)")) {
  values <- everyone[[name]]
  if (is.character(values)) {
    everyone[[name]] <- factor(match(values, unique(values)))
  } else {
    if (anyNA(values)) everyone[[paste0(name, "_missing")]] <- as.numeric(is.na(values))
    values[is.na(values)] <- median(values, na.rm = TRUE)
    everyone[[name]] <- if (sd(values) > 0) (values - mean(values)) / sd(values) else 0 * values
  }
}

# The rows as a method sees them: `adjusted` with covariates and strata, `mantel_haenszel` with strata, others neither.
data_for <- function(method) {
  d <- everyone
  unused <- switch(method, adjusted = "^$", mantel_haenszel = "^covariate", "^(covariate|stratum)")
  d[columns_like(d, unused)] <- NULL
  strata <- d[columns_like(d, "^stratum")]
  d$block <- if (length(strata)) as.integer(interaction(strata, drop = TRUE)) else rep(1, nrow(d))
  d
}

# The covariates that vary among these rows, less numbers that only repeat others.
# Where strata stratify a hazard, they are not among them.
covariates_of <- function(d, with_strata = TRUE) {
  names <- columns_like(d, if (with_strata) "^(covariate|stratum)" else "^covariate")
  names <- Filter(function(name) length(unique(d[[name]])) > 1, names)
  numbers <- Filter(function(name) is.numeric(d[[name]]), names)
  repeated <- if (length(numbers)) numbers[!is_independent(as.matrix(d[numbers]), matrix(1, nrow(d)))]
  setdiff(names, repeated)
}

covariate_matrix <- function(d, with_strata = TRUE) {
  model.matrix(reformulate(c("1", covariates_of(d, with_strata))), droplevels(d))[, -1, drop = FALSE]
}

# Which columns of x add something to `base` and to the columns before them.
is_independent <- function(x, base) {
  decomposition <- qr(cbind(base, x))
  seq_len(ncol(x)) %in% (decomposition$pivot[seq_len(decomposition$rank)] - ncol(base))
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

# A coefficient that runs to infinity has a model-based standard error in the thousands.
finite <- function(estimate, model_se, se = model_se) {
  if (is.na(estimate) || is.na(model_se) || model_se > 300 || model_se == 0) return(c(estimate = NA, se = NA, df = Inf))
  c(estimate = unname(estimate), se = unname(se), df = Inf)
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

# A contrast's statistics from its estimate, se and df, with the test against any margin.
contrast <- function(found, package, is_ratio = FALSE, span = Inf, doubt = "") {
  back <- if (is_ratio) exp else function(value) pmin(pmax(value, -span), span)
  statistics <- wald(found[["estimate"]], found[["se"]], confidence, found[["df"]], back)
  if (!is.null(plan$margin)) {
    margin <- if (is_ratio) log(abs(plan$margin)) else plan$margin
    statistics["p_non_inferiority"] <- against_margin(found[["estimate"]], statistics[["se"]], margin, plan$better, found[["df"]])
  }
  list(statistics = statistics, package = package, doubt = doubt, wald = c(found[["estimate"]], statistics[["se"]]))
}

chi_square <- function(statistic, df, package, sign = NA) {
  if (df == 0 || is.na(statistic)) return(list(statistics = c(chi_square = NA, df = 0, p_value = NA, sign = NA), package = package))
  p <- pchisq(statistic, df, lower.tail = FALSE)
  list(statistics = c(chi_square = statistic, df = df, p_value = p, sign = sign), package = package)
}

two_arms <- function(d, arm, versus) {
  d <- d[d$arm %in% c(arm, versus), ]
  d$arm <- factor(d$arm, c(versus, arm))
  d
}

described <- function(values) {
  values <- values[!is.na(values)]
  if (!length(values)) return(c(n = 0))
  quartiles <- quantile(values, c(0, 0.25, 0.5, 0.75, 1), type = 2, names = FALSE)
  c(n = length(values), mean = mean(values), sd = sd(values), setNames(quartiles, c("min", "q1", "median", "q3", "max")))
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

nesting_of <- function(covariates) {
  factors <- Filter(is.factor, covariates)
  nesting <- list()
  for (i in seq_along(factors)) {
    contains <- function(j) {
      is_within <- all(rowSums(table(factors[[i]], factors[[j]]) > 0) == 1)
      is_within && (nlevels(factors[[j]]) < nlevels(factors[[i]]) || j < i)
    }
    outer <- Filter(contains, setdiff(seq_along(factors), i))
    if (length(outer)) nesting[[names(factors)[i]]] <- names(factors)[outer]
  }
  if (length(nesting)) nesting
}
