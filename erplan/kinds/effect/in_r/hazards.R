# What the outcomes in time share. Times go to survival as ranks, since it merges those that are within 1e-8.

ranked <- function(times, among = times) match(times, sort(unique(among)))

cox_model <- function(d, x, ...) {
  strata <- survival::strata
  response <- if (is.null(d$start)) {
    survival::Surv(ranked(d$y), d$event)
  } else {
    survival::Surv(ranked(d$start, c(d$start, d$y)), ranked(d$y, c(d$start, d$y)), d$event)
  }
  block <- d$block
  patient <- d$patient
  control <- survival::coxph.control(eps = 1e-11, iter.max = 100)
  if (is.null(d$start)) return(survival::coxph(response ~ x + strata(block), ties = plan$ties, control = control))
  survival::coxph(response ~ x + strata(block), cluster = patient, ties = plan$ties, control = control)
}

fit_cox <- function(d, x) {
  if (!any(d$event)) return(finite(NA, NA))
  fit <- cox_model(d, x)
  last <- ncol(x)
  model_variance <- if (is.null(fit$naive.var)) fit$var else fit$naive.var
  finite(coef(fit)[last], sqrt(model_variance[last, last]), sqrt(fit$var[last, last]))
}

kaplan_meier <- function(time, event) {
  survival::survfit(survival::Surv(time, event) ~ 1, conf.type = "log-log", conf.int = confidence, timefix = FALSE)
}

# As in SAS, a curve that ends exactly at the level has no quantile, and a limit is the first time at which the curve's
# own limit passes the level. R's function would give the first, and assumes that limits never rise.
quantile_of <- function(curve, share) {
  estimate <- if (min(curve$surv) < 1 - share - 1e-9) unname(quantile(curve, share, conf.int = FALSE)) else NA
  first_time_below <- function(limit) curve$time[which(limit < 1 - share)[1]]
  c(estimate = estimate, lower = first_time_below(curve$lower), upper = first_time_below(curve$upper))
}

# Log-log limits of a probability, from its standard error.
with_log_log_limits <- function(estimate, se) {
  power <- if (isTRUE(estimate > 0 && estimate < 1)) exp(qnorm((1 + confidence) / 2) * se / (estimate * -log(estimate))) else NA
  c(estimate = estimate, se = se, lower = estimate^power + 0 * power, upper = estimate^(1 / power) + 0 * power)
}

# `rate_at(rows, time)` gives an arm's estimate and standard error.
put_rates <- function(d, method, term, rate_at, package) {
  for (time in plan$times) {
    rates <- lapply(split(d, d$arm), function(own) if (nrow(own)) rate_at(own, time) else c(NA, NA))
    for (arm in arms) put(method, term, with_log_log_limits(rates[[arm]][1], rates[[arm]][2]), package, arm = arm, at = time)
    for (arm in arms[-1]) {
      found <- c(estimate = rates[[arm]][1] - rates[[1]][1], se = sqrt(rates[[arm]][2]^2 + rates[[1]][2]^2), df = Inf)
      put(method, "difference", contrast(found, package, span = 1)$statistics, package, arm = arm, versus = arms[1], at = time)
    }
  }
}

put_follow_up <- function(d, method, censored) {
  ticks <- unique(signif(c(outer(0:8, c(1, 2, 5, 10) * 10^floor(log10(max(d$y, 1e-300) / 8)))), 12))
  for (arm in c(arms, NA)) {
    own <- if (is.na(arm)) rep(TRUE, nrow(d)) else d$arm == arm
    follow_up <- c(median = NA, max = NA)
    if (any(own)) follow_up <- c(median = quantile_of(kaplan_meier(d$y[own], censored[own]), 0.5)[[1]], max = max(d$y[own]))
    put(method, "follow_up", follow_up, "survival", arm = arm)
    for (time in ticks) put(method, "at_risk", c(n = sum(d$y[own] >= time)), "base", arm = arm, at = time)
  }
}
