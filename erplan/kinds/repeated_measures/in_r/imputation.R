# Conditional means with the jackknife, and Rubin's rules. No package for these is installed, so the imputation is
# written out here, patient by patient, from mmrm's fits. The analysis is by lm.

dropout_of <- function(y) apply(!is.na(y), 1, function(seen) max(0, which(seen))) + 1

assumption_of <- function(d, method) {
  own <- course$method[d$row]
  ifelse(course$event[d$row] > length(visits), "missing_at_random", ifelse(nzchar(own), own, method))
}

outcomes_to_fit <- function(d, method) {
  replace(d$y, assumption_of(d, method) != "missing_at_random" & col(d$y) >= course$event[d$row], NA)
}

# The outcomes at the model's visits, with each missing one at its conditional mean.
conditional_means <- function(d, method, design, model) {
  seen <- model$seen
  means_in <- function(arm) {
    matrix(sapply(seen, function(j) design_rows(arm, j, design$x, design$by_visit) %*% model$b), nrow(d))
  }
  own <- means_in(d$arm)
  reference <- means_in(rep(arms[1], nrow(d)))
  assumption <- assumption_of(d, method)
  y <- d$y[, seen, drop = FALSE]
  for (i in which(rowSums(is.na(y)) > 0)) {
    after <- seen >= course$event[d$row[i]]
    gained <- c(0, own[i, ] - reference[i, ])[sum(!after) + 1]
    mu <- switch(assumption[i],
      missing_at_random = own[i, ],
      jump_to_reference = ifelse(after, reference[i, ], own[i, ]),
      copy_reference = reference[i, ],
      copy_increments = ifelse(after, reference[i, ] + gained, own[i, ])
    )
    o <- !is.na(y[i, ])
    s <- model$covariance
    y[i, !o] <- mu[!o] + if (any(o)) s[!o, o, drop = FALSE] %*% solve(s[o, o], y[i, o] - mu[o]) else 0
  }
  y
}

# What the arms' deltas add to each patient at each visit.
shifts_of <- function(d, deltas) {
  since <- col(d$y) - pmin(course$event[d$row], dropout_of(d$y)) + 1
  (since > 0 & is.na(d$y)) * (if (plan$delta_per_visit) since else 1) * deltas[as.integer(d$arm)]
}

# The ANCOVA of some of the patients. Its `means` are the weights that take their outcomes to each arm's mean.
ancova_of <- function(d, design, patients = seq_len(nrow(d))) {
  x <- cbind(arm_indicators(d$arm), design$x)[patients, , drop = FALSE]
  kept <- is_independent(x, matrix(0, nrow(x)))
  decomposition <- qr(x[, kept, drop = FALSE])
  rows <- cbind(diag(length(arms)), matrix(design$typical, length(arms), ncol(design$x), byrow = TRUE))
  means <- matrix(0, length(arms), nrow(d))
  means[, patients] <- rows[, kept, drop = FALSE] %*% backsolve(qr.R(decomposition), t(qr.Q(decomposition)))
  list(means = means, decomposition = decomposition, df = nrow(x) - sum(kept), is_aliased = !all(kept))
}

ALIASED <- "R's model, or one of the jackknife's, has aliased columns"
fitted_before <- new.env()

# The imputation model's fit to all these patients, and without each in turn. Methods that fit the same values share them.
jackknife_fits <- function(d, y, design, structure) {
  key <- paste(structure, toString(d$row), toString(which(is.na(y))))
  known <- match(key, fitted_before$keys)
  if (!is.na(known)) return(fitted_before$fits[[known]])
  whole <- fit_mmrm(d$arm, y, design, structure)
  start <- if (whole$package == "mmrm") mmrm::component(whole$fit, "theta_est")
  without <- lapply(if (plan$is_jackknife_affordable) seq_len(nrow(d)), function(i) {
    y[i, ] <- NA
    fit <- fit_mmrm(d$arm, y, design, structure, start = start)
    if (!identical(fit$seen, whole$seen)) stop("a visit has one patient")
    fit[c("b", "kept", "seen", "covariance")]
  })
  fitted_before$keys <- c(fitted_before$keys, key)
  fitted_before$fits <- c(fitted_before$fits, list(c(list(whole), without)))
  c(list(whole), without)
}

jackknife_analysis <- function(d, method, structure) {
  design <- covariate_design(d, seq_len(nrow(d)))
  fits <- jackknife_fits(d, outcomes_to_fit(d, method), design, structure)
  seen <- fits[[1]]$seen
  samples <- lapply(seq_along(fits), function(k) {
    ancova <- ancova_of(d, design, setdiff(seq_len(nrow(d)), k - 1))
    each_delta <- lapply(seq_along(arms), function(a) ancova$means %*% shifts_of(d, weights_of(arms[a]))[, seen,
      drop = FALSE])
    means <- ancova$means %*% conditional_means(d, method, design, fits[[k]])
    list(values = c(means, unlist(each_delta)), is_aliased = ancova$is_aliased || !all(fits[[k]]$kept))
  })
  values <- sapply(samples, `[[`, "values")
  estimate <- function(weights, at, further = 0) {
    if (!all(at %in% seen)) return(NOTHING)
    t <- c(c(outer(outer(weights, seen %in% at / length(at)), c(1, plan$delta + further))) %*% values)
    n <- length(t) - 1
    c(estimate = t[1], se = if (n) sqrt((n - 1)^2 / n * var(t[-1])) else NA, df = Inf)
  }
  doubt <- if (any(sapply(samples, `[[`, "is_aliased"))) ALIASED else ""
  list(estimate = estimate, package = fits[[1]]$package, doubt = doubt, lacks_errors = length(fits) == 1)
}

# Barnard and Rubin (1999).
rubins_rules <- function(estimates, variances, df) {
  m <- length(estimates)
  total <- mean(variances) + (1 + 1 / m) * var(estimates)
  lambda <- (1 + 1 / m) * var(estimates) / total
  observed <- if (is.finite(df)) (df + 1) / (df + 3) * df * (1 - lambda) else Inf
  c(estimate = mean(estimates), se = sqrt(total), df = 1 / (lambda^2 / (m - 1) + 1 / observed),
    error = sd(estimates) / sqrt(m))
}

# `completed` has erplan's imputed values, by imputation, patient and visit.
rubin_analysis <- function(d, method, completed) {
  design <- covariate_design(d, seq_len(nrow(d)))
  ancova <- ancova_of(d, design)
  fitted <- outcomes_to_fit(d, method)
  seen <- which(colSums(!is.na(fitted)) > 0)
  estimate <- function(weights, at, further = 0) {
    if (!all(at %in% seen)) return(NOTHING)
    y <- t(rowMeans(completed[, , match(at, seen), drop = FALSE], dims = 2)) +
      rowMeans(shifts_of(d, plan$delta + further)[, at, drop = FALSE])
    a <- c(weights %*% ancova$means)
    rubins_rules(c(a %*% y), colSums(qr.resid(ancova$decomposition, y)^2) / ancova$df * sum(a^2), ancova$df)
  }
  cell <- which(!is.na(fitted), arr.ind = TRUE)
  x <- design_rows(d$arm[cell[, 1]], cell[, 2], design$x[cell[, 1], , drop = FALSE], design$by_visit)
  list(estimate = estimate, design = design, package = "stats", doubt = if (qr(x)$rank < ncol(x)) ALIASED else "")
}

put_tipping_points <- function(analysis, method, arm) {
  put_here <- function(term, statistics, ...) {
    put(method, term, statistics, analysis$package, arm = arm, versus = arms[1], visit = plan$primary_visit, ...,
      doubt = analysis$doubt)
  }
  shifted <- function(in_arm, in_control) {
    further <- in_arm * weights_of(arm) + in_control * weights_of(arms[1])
    analysis$estimate(weights_of(arm, arms[1]), match(plan$primary_visit, visits), further)
  }
  start <- shifted(0, 0)
  slope <- (shifted(start[["se"]], 0)[["estimate"]] - start[["estimate"]]) / start[["se"]]
  if (!isTRUE(abs(slope) > 1e-9)) return(put_here("tipping_point", c(estimate = NA)))
  null <- if (is.null(plan$margin)) 0 else plan$margin
  side <- if (is.null(plan$better)) sign(start[["estimate"]]) else c(higher = 1, lower = -1)[[plan$better]]
  clearance <- function(in_arm, in_control) {
    found <- shifted(in_arm, in_control)
    side * (found[["estimate"]] - null) - qt((1 + confidence) / 2, found[["df"]]) * found[["se"]]
  }
  point <- function(in_control, mildest) {
    if (clearance(mildest, in_control) <= 0) return(NA)
    ends <- c(mildest, (null - shifted(0, in_control)[["estimate"]]) / slope)
    uniroot(clearance, sort(ends), in_control = in_control, tol = 1e-10 * abs(diff(ends)))$root
  }
  scale <- start[["se"]] / abs(slope)  # a delta near zero is judged against this
  put_here("tipping_point", c(estimate = point(0, 0), se = scale))

  reach <- max(1.5 * abs(clearance(0, 0)), start[["se"]]) / abs(slope)
  steps <- c(1, 2, 5, 10) * 10^floor(log10(reach / 5))
  deltas_of <- function(name) {
    stated <- plan$map[[paste0("arm", match(name, arms))]]
    if (is.null(stated)) signif(steps[5 * steps >= reach][1] * -5:5, 12) else stated
  }
  for (in_control in deltas_of(arms[1])) {
    mildest <- deltas_of(arm)[which.max(side * slope * deltas_of(arm))]
    put_here("tipping_boundary", c(estimate = point(in_control, mildest), se = scale), at = in_control)
    label <- sprintf(if (in_control == round(in_control)) "%.0f" else "%.12g", in_control + 0)
    for (in_arm in deltas_of(arm)) {
      statistics <- c(contrast(shifted(in_arm, in_control), "")$statistics, holds = clearance(in_arm, in_control) > 0)
      put_here("tipping_map", statistics, at = in_arm, level = label)
    }
  }
}

# `responded` has a row for each imputation. Each gets g-computation, with the variance of Ye et al. (2023).
put_responders <- function(analysis, method, responded) {
  d <- everyone
  n <- nrow(d)
  each <- apply(responded, 1, simplify = FALSE, function(y) {
    fit <- glm.fit(cbind(arm_indicators(d$arm), analysis$design$x), y, family = binomial(),
      control = list(epsilon = 1e-12, maxit = 200))
    b <- replace(coef(fit), is.na(coef(fit)), 0)
    predicted <- sapply(arms, function(arm) {
      own <- y[d$arm == arm]
      if (length(unique(own)) < 2) rep(own[1], n) else plogis(cbind(arm_indicators(rep(arm, n)),
        analysis$design$x) %*% b)
    })
    list(risks = colMeans(predicted), covariance = ye_covariance(y, d$arm, predicted))
  })
  pooled <- function(weights, link = identity, derivative = function(risks) 1) {
    gradient <- function(risks) ifelse(weights == 0, 0, weights * derivative(risks))
    values <- sapply(each, function(one) sum((weights * link(one$risks))[weights != 0]))
    rubins_rules(values, sapply(each, function(one) gradient(one$risks) %*% one$covariance %*% gradient(one$risks)),
      Inf)
  }
  put_here <- function(term, statistics, ...) {
    put(method, term, statistics, "stats", visit = plan$primary_visit, ..., doubt = "a logistic model may be separated")
  }
  for (arm in arms) {
    found <- pooled(weights_of(arm))
    risk <- found[["estimate"]]
    limits <- wald(qlogis(risk), found[["se"]] / (risk * (1 - risk)), confidence, found[["df"]], plogis)
    put_here("responders", c(estimate = risk, se = found[["se"]], limits[c("lower", "upper")]), arm = arm)
    if (arm == arms[1]) next
    found <- pooled(weights_of(arm, arms[1]))
    within_one <- function(value) pmin(pmax(value, -1), 1)
    put_here("responder_difference", wald(found[["estimate"]], found[["se"]], confidence, found[["df"]], within_one),
      arm = arm, versus = arms[1])
    found <- pooled(weights_of(arm, arms[1]), qlogis, function(risks) 1 / (risks * (1 - risks)))
    put_here("responder_odds_ratio", wald(found[["estimate"]], found[["se"]], confidence, found[["df"]], exp),
      arm = arm, versus = arms[1])
  }
}
