# A continuous outcome: lm, with least-squares means from emmeans.

# HC3, except that a patient who is fitted exactly gets the model's variance.
covariance_of <- function(fit) {
  if (plan$variance != "robust") return(vcov(fit, complete = FALSE))
  variances <- function(residuals, diaghat, df) ifelse(diaghat > 1 - 1e-10, sum(residuals^2) / df, (residuals / (1 - diaghat))^2)
  sandwich::vcovHC(fit, omega = variances(residuals(fit), hatvalues(fit), df.residual(fit)))
}

has_variance <- function(fit, y) df.residual(fit) > 0 && sum(residuals(fit)^2) > 1e-24 * sum(y^2)

fit_linear <- function(d, x) {
  fit <- lm(d$y ~ x)
  last <- ncol(x) + 1
  se <- if (has_variance(fit, d$y)) sqrt(covariance_of(fit)[last, last]) else NA
  estimate <- unname(coef(fit)[last])
  rounding <- 1e-12 * max(abs(d$y))
  c(estimate = if (abs(estimate) < rounding) 0 else estimate, se = if (isTRUE(se > rounding)) se else NA, df = df.residual(fit))
}

compare <- function(d, method, term, arm, versus) {
  if (plan$confounded && method == "adjusted") return(skip(method, term, NOT_STANDARD))
  contrast(arm_coefficient(d, fit_linear, arm, versus), if (plan$variance == "robust") "sandwich" else "stats")
}

trend <- function(d) dose_coefficient(d, fit_linear)

put_means <- function(d, method) {
  if (plan$confounded && method == "adjusted") return(skip(method, "mean", NOT_STANDARD))
  fit_to <- function(formula, d) lm(formula, d)
  covariance <- function(fit) if (has_variance(fit, d$y)) covariance_of(fit) else NULL
  put_least_squares_means(d, method, fit_to, covariance, identity)
}

put_descriptions <- function(d) {
  for (arm in arms) put("descriptive", "summary", described(d$y[d$arm == arm]), "stats", arm = arm)
}
