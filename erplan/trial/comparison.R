# What the recomputations of comparisons of arms share. `trial` has the rows, and `plan` the options.

arms <- plan$arms
confidence <- plan$confidence
everyone <- data.frame(trial)
everyone$arm <- factor(everyone$arm, arms)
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

# The covariates that vary among these rows, less numbers that only repeat others.
# Where strata stratify a hazard, they are not among them.
covariates_of <- function(d, with_strata = TRUE) {
  names <- columns_like(d, if (with_strata) "^(covariate|stratum)" else "^covariate")
  names <- Filter(function(name) length(unique(d[[name]])) > 1, names)
  numbers <- Filter(function(name) is.numeric(d[[name]]), names)
  repeated <- if (length(numbers)) numbers[!is_independent(as.matrix(d[numbers]), matrix(1, nrow(d)))]
  setdiff(names, repeated)
}

# Which columns of x add something to `base` and to the columns before them.
is_independent <- function(x, base) {
  decomposition <- qr(cbind(base, x))
  seq_len(ncol(x)) %in% (decomposition$pivot[seq_len(decomposition$rank)] - ncol(base))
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

described <- function(values) {
  values <- values[!is.na(values)]
  if (!length(values)) return(c(n = 0))
  quartiles <- quantile(values, c(0, 0.25, 0.5, 0.75, 1), type = 2, names = FALSE)
  c(n = length(values), mean = mean(values), sd = sd(values), setNames(quartiles, c("min", "q1", "median", "q3", "max")))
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

# The covariance of the arms' marginal risks (Ye et al. 2023). `predicted` has each patient's risk in each arm.
ye_covariance <- function(y, arm, predicted) {
  within <- t(sapply(arms, function(name) {
    own <- arm == name
    if (sum(own) < 2) rep(NA, length(arms)) else c(cov(y[own], predicted[own, ]))
  }))
  residual <- tapply(y, arm, var) - 2 * diag(within) + diag(cov(predicted))
  (diag(c(residual / (table(arm) / length(y)))) + within + t(within) - cov(predicted)) / length(y)
}
