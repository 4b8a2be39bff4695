# An ordinal outcome: MASS's polr, or glm where only two categories occur.

ordinal_model <- function(y, x) {
  y <- factor(y)
  if (nlevels(y) == 2) return(glm(y ~ x, binomial, control = list(epsilon = 1e-12, maxit = 200)))
  start <- c(rep(0, ncol(x)), qlogis(head(cumsum(table(y)), -1) / length(y)))
  control <- list(reltol = 1e-15, maxit = 2000, ndeps = rep(1e-4, length(start)))
  fit <- MASS::polr(y ~ x, start = start, Hess = TRUE, control = control)
  # polr's optimiser stops on its way to an infinite maximum, with the other estimates not yet at their limits.
  if (min(eigen(fit$Hessian)$values) < 1e-3) stop("a coefficient of polr is infinite")
  fit
}

fit_ordinal <- function(d, x) {
  if (length(unique(d$y)) < 2) return(finite(NA, NA))
  fit <- ordinal_model(d$y, x)
  if (inherits(fit, "glm")) return(finite(coef(fit)[ncol(x) + 1], sqrt(diag(vcov(fit)))[ncol(x) + 1]))
  finite(coef(fit)[ncol(x)], sqrt(diag(solve(fit$Hessian))[ncol(x)]))
}

trend <- function(d) dose_coefficient(d, fit_ordinal)

compare <- function(d, method, term, arm, versus) contrast(arm_coefficient(d, fit_ordinal, arm, versus), "MASS", TRUE)

# Without covariates, the model in which each arm has its own cuts fits the table exactly.
put_checks <- function(d, method) {
  if (length(covariates_of(d))) return(skip(method, "proportional_odds", "polr cannot give each arm cuts of its own"))
  attempt(method, "proportional_odds", {
    counts <- table(droplevels(d$arm), d$y)
    df <- (nrow(counts) - 1) * max(ncol(counts) - 2, 0)
    statistic <- NA
    if (df > 0) {
      exact <- sum((counts * log(prop.table(counts, 1)))[counts > 0])
      fit <- ordinal_model(d$y, model.matrix(~arm, droplevels(d))[, -1, drop = FALSE])
      statistic <- max(deviance(fit) + 2 * exact, 0)
    }
    put(method, "proportional_odds", chi_square(statistic, df, "MASS")$statistics, "MASS")
  })
}

put_descriptions <- function(d) {
  for (arm in arms) {
    counts <- tabulate(d$y[d$arm == arm] + 1, length(plan$categories))
    for (k in seq_along(counts)) {
      put("descriptive", "summary", c(n = counts[k], percent = 100 * counts[k] / sum(counts)), "base", arm = arm, level = plan$categories[k])
    }
  }
}
