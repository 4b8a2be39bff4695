# A time to event: survival's coxph, survdiff, cox.zph and survfit.

count_events <- function(d) sum(d$event)

trend <- function(d) dose_coefficient(d, fit_cox, stratified = TRUE)

log_rank <- function(d) {
  d <- droplevels(d)
  if (nlevels(d$arm) < 2 || !any(d$event)) return(chi_square(NA, 0, "survival"))
  strata <- survival::strata
  test <- survival::survdiff(survival::Surv(ranked(y), event) ~ arm + strata(block), d)
  excess <- rowSums(cbind(test$obs)) - rowSums(cbind(test$exp))
  df <- sum(eigen(test$var, symmetric = TRUE)$values > 1e-10)
  chi_square(test$chisq, df, "survival", sign(round(unname(excess[length(excess)]), 10)))
}

is_followed_to <- function(curve, time) max(curve$time) >= time || min(curve$surv) == 0

restricted_mean <- function(own) {
  if (!nrow(own)) return(c(NA, NA))
  curve <- kaplan_meier(own$y, own$event)
  if (!is_followed_to(curve, plan$horizon)) return(c(NA, NA))
  if (!any(own$event & own$y < plan$horizon)) return(c(plan$horizon, 0))
  unname(summary(curve, rmean = plan$horizon)$table[c("rmean", "se(rmean)")])
}

is_doubly_robust <- function(d) length(columns_like(d, "^(covariate|stratum)")) > 0

compare <- function(d, method, term, arm, versus) {
  if (term == "log_rank") return(log_rank(if (is.na(arm)) d else two_arms(d, arm, versus)))
  if (term == "hazard_ratio") return(contrast(arm_coefficient(d, fit_cox, arm, versus, TRUE), "survival", TRUE))
  if (is_doubly_robust(d)) return(skip(method, term, NOT_STANDARD))
  a <- restricted_mean(d[d$arm == arm, ])
  b <- restricted_mean(d[d$arm == versus, ])
  if (term == "difference") {
    return(contrast(c(estimate = a[1] - b[1], se = sqrt(a[2]^2 + b[2]^2), df = Inf), "survival", span = plan$horizon))
  }
  estimate <- if (isTRUE(a[1] > 0 && b[1] > 0)) log(a[1] / b[1]) else NA
  contrast(c(estimate = estimate, se = sqrt((a[2] / a[1])^2 + (b[2] / b[1])^2), df = Inf), "survival", TRUE)
}

put_means <- function(d, method) {
  if (is.null(plan$horizon)) return()
  if (is_doubly_robust(d)) return(skip(method, "mean", NOT_STANDARD))
  for (arm in arms) {
    found <- restricted_mean(d[d$arm == arm, ])
    statistics <- wald(found[1], found[2], confidence, back = function(time) pmin(pmax(time, 0), plan$horizon))
    put(method, "mean", statistics, "survival", arm = arm, at = plan$horizon)
  }
}

put_checks <- function(d, method) {
  attempt(method, "proportional_hazards", {
    strata <- survival::strata
    d <- droplevels(d)
    formula <- reformulate(c("arm", covariates_of(d, FALSE), "strata(block)"), "survival::Surv(ranked(y), event)")
    fit <- survival::coxph(formula, d, ties = plan$ties, x = TRUE, control = survival::coxph.control(eps = 1e-11, iter.max = 100))
    if (anyNA(coef(fit)) || max(diag(fit$var)) > 1e5) stop("cox.zph needs every coefficient to be finite")
    test <- survival::cox.zph(fit, global = FALSE)$table["arm", ]
    put(method, "proportional_hazards", chi_square(test[["chisq"]], test[["df"]], "survival")$statistics, "survival")
  })
}

put_descriptions <- function(d) {
  method <- "kaplan_meier"
  quartiles <- c(lower_quartile = 0.25, median = 0.5, upper_quartile = 0.75)
  for (arm in arms) {
    own <- d[d$arm == arm, ]
    curve <- if (nrow(own)) kaplan_meier(own$y, own$event)
    for (term in names(quartiles)) {
      found <- if (nrow(own)) quantile_of(curve, quartiles[[term]]) else c(estimate = NA, lower = NA, upper = NA)
      put(method, term, found, "survival", arm = arm)
    }
    for (k in which(curve$n.event > 0)) {
      put(method, "survival", c(estimate = curve$surv[k], lower = curve$lower[k], upper = curve$upper[k]), "survival", arm = arm, at = curve$time[k])
    }
    for (k in which(curve$n.censor > 0)) put(method, "censored", c(estimate = curve$surv[k]), "survival", arm = arm, at = curve$time[k])
  }
  put_rates(d, method, "survival", package = "survival", function(own, time) {
    curve <- kaplan_meier(own$y, own$event)
    if (!is_followed_to(curve, time)) return(c(NA, NA))
    found <- summary(curve, times = time, extend = TRUE)
    c(found$surv, if (found$surv == 0) 0 else found$std.err)
  })
  put_follow_up(d, method, !d$event)
}
