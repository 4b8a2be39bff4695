# A count: MASS's glm.nb. Its standard errors are not SAS's, so they come from a numerical Hessian of the likelihood.

count_events <- function(d) sum(d$y)

# Poisson regression, where no dispersion gives a higher likelihood. glm.nb cannot reach a dispersion of zero.
count_model <- function(formula, d) {
  formula <- update(formula, . ~ . + offset(log(time_at_risk)))
  control <- glm.control(epsilon = 1e-11, maxit = 200)
  fit <- glm(formula, poisson, d, control = control)
  moment_k <- sum((d$y - fitted(fit))^2 - d$y) / max(sum(fitted(fit)^2), 1e-6)
  if (moment_k < 1e-7) {
    # The likelihood peaks at zero, but may peak again. It is profiled at some dispersions, to see.
    grid <- 2^(-5:4)
    profile <- sapply(grid, function(k) {
      tryCatch(logLik(glm(formula, MASS::negative.binomial(1 / k), d, control = control)), error = function(e) -Inf)
    })
    if (!any(profile > logLik(fit) + 1e-4, na.rm = TRUE)) return(fit)
    moment_k <- grid[which.max(profile)]
  }
  fit <- MASS::glm.nb(formula, d, control = control, init.theta = 1 / moment_k)
  if (!fit$converged || fit$theta > 1e5 / max(1, 1e3 * moment_k)) stop("glm.nb did not converge")
  fit
}

# Of the coefficients that are not aliased, and last of log k, where there is one.
joint_covariance <- function(fit) {
  if (is.null(fit$theta)) return(vcov(fit, complete = FALSE))
  b <- na.omit(coef(fit))
  x <- model.matrix(fit)[, names(b), drop = FALSE]
  last <- length(b) + 1
  score <- function(both) {
    mu <- exp(c(x %*% both[-last]) + fit$offset)
    theta <- exp(-both[last])
    in_theta <- digamma(fit$y + theta) - digamma(theta) - log1p(mu / theta) + (mu - fit$y) / (mu + theta)
    c(colSums(x * (fit$y - mu) * theta / (mu + theta)), -theta * sum(in_theta))
  }
  likelihood <- function(both) sum(dnbinom(fit$y, exp(-both[last]), mu = exp(c(x %*% both[-last]) + fit$offset), log = TRUE))
  hessian <- optimHess(c(b, -log(fit$theta)), likelihood, score, control = list(ndeps = rep(1e-4, last)))
  # A rate of zero makes the Hessian singular, and its inverse noise. A slight ridge leaves the finite estimates alone.
  ridge <- if (min(fitted(fit)) < 1e-7) 1e-8 * abs(diag(hessian)) + 1e-9 else rep(0, last)
  solve(diag(ridge, last) - hessian, tol = 1e-30)
}

fit_count <- function(d, x) {
  d$x <- x
  fit <- count_model(y ~ x, d)
  last <- ncol(x) + 1
  finite(coef(fit)[last], sqrt(vcov(fit)[last, last]), sqrt(joint_covariance(fit)[last, last]))
}

trend <- function(d) dose_coefficient(d, fit_count)

compare <- function(d, method, term, arm, versus) contrast(arm_coefficient(d, fit_count, arm, versus), "MASS", TRUE)

put_means <- function(d, method) {
  covariance <- function(fit) {
    coefficients <- seq_len(sum(!is.na(coef(fit))))
    joint_covariance(fit)[coefficients, coefficients]
  }
  put_least_squares_means(d, method, count_model, covariance, exp)
}

put_checks <- function(d, method) {
  attempt(method, "dispersion", {
    d <- droplevels(d)
    fit <- count_model(reformulate(c(if (nlevels(d$arm) > 1) "arm" else "1", covariates_of(d)), "y"), d)
    found <- c(estimate = 0, se = NA)
    if (!is.null(fit$theta)) found <- c(estimate = 1, se = sqrt(tail(unname(diag(joint_covariance(fit))), 1))) / fit$theta
    put(method, "dispersion", found, "MASS")
  })
}
