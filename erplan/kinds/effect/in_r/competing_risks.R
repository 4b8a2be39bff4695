# Competing risks: cmprsk's cuminc and crr, and survival's coxph for the cause-specific hazard.

count_events <- function(d) sum(d$event)
status_of <- function(d) d$event + 2 * d$competing

# crr has no strata. So each patient with the competing event gets a weighted row for each later time of an event in
# their stratum, and coxph gives the coefficient. Its standard error would ignore that the weights are estimated.
fit_stratified_fine_gray <- function(d, x) {
  d$time <- ranked(d$y)
  d$row <- seq_len(nrow(d))
  long <- do.call(rbind, lapply(split(d, d$block), function(own) {
    times <- sort(unique(own$time[own$event]))
    if (as.numeric(sum(own$competing)) * length(times) > 5e6) stop("crr has no strata, and these are too many rows for coxph")
    censoring <- kaplan_meier(own$time, status_of(own) == 0)
    before <- stepfun(censoring$time, c(1, censoring$surv), right = TRUE)
    later <- expand.grid(row = own$row[own$competing], stop = times)
    later <- later[later$stop > d$time[later$row], ]
    rbind(
      data.frame(row = own$row, start = 0, stop = own$time, event = own$event, weight = 1),
      with(later, data.frame(row, start = stop - 0.5, stop, event = stop < 0, weight = before(stop) / before(d$time[row])))
    )
  }))
  strata <- survival::strata
  fit <- survival::coxph(
    survival::Surv(start, stop, event) ~ x[row, ] + strata(d$block[row]), long, weights = weight, ties = "breslow",
    robust = FALSE, control = survival::coxph.control(eps = 1e-11, iter.max = 100)
  )
  finite(coef(fit)[ncol(x)], sqrt(fit$var[ncol(x), ncol(x)]), NA)
}

is_stratified <- function(d) length(unique(d$block)) > 1

fit_fine_gray <- function(d, x) {
  if (!any(d$event)) return(finite(NA, NA))
  if (is_stratified(d)) return(fit_stratified_fine_gray(d, x))
  fit <- cmprsk::crr(ranked(d$y), status_of(d), x, gtol = 1e-11, maxiter = 100)
  last <- ncol(x)
  finite(fit$coef[last], sqrt(fit$invinf[last, last]), sqrt(fit$var[last, last]))
}

trend <- function(d) {
  if (is_stratified(d)) stop("crr has no strata")
  dose_coefficient(d, fit_fine_gray, stratified = TRUE)
}

gray <- function(d) {
  d <- droplevels(d)
  if (nlevels(d$arm) < 2 || !any(d$event)) return(chi_square(NA, 0, "cmprsk"))
  test <- cmprsk::cuminc(d$y, status_of(d), d$arm, d$block)$Tests["1", ]
  if (test[["stat"]] < 0) stop("the variance in cuminc is singular")
  chi_square(test[["stat"]], test[["df"]], "cmprsk")
}

compare <- function(d, method, term, arm, versus) {
  if (term == "gray") {
    found <- gray(if (is.na(arm)) d else two_arms(d, arm, versus))
    found$statistics <- found$statistics[names(found$statistics) != "sign"]  # cuminc does not give it
    return(found)
  }
  if (term == "hazard_ratio") return(contrast(arm_coefficient(d, fit_cox, arm, versus, TRUE), "survival", TRUE))
  found <- contrast(arm_coefficient(d, fit_fine_gray, arm, versus, TRUE), "cmprsk", TRUE)
  if (!is_stratified(d)) return(found)
  reason <- "crr has no strata, and coxph gives only the estimate"
  skip(method, term, reason)
  skip(method, "subgroup_effect", reason)
  list(statistics = found$statistics[c("estimate", "sign")], package = "survival", lacks_errors = reason)
}

# An arm's incidence and its standard error at some times, as two columns.
incidence_at <- function(own, times) {
  if (!any(own$event)) return(cbind(0 * times, 0 * times))
  curve <- cmprsk::cuminc(own$y, status_of(own))[["1 1"]]
  step <- findInterval(times, curve$time)
  cbind(round(curve$est[step], 14), sqrt(pmax(round(curve$var[step], 14), 0)))
}

put_descriptions <- function(d) {
  method <- "aalen_johansen"
  censored <- status_of(d) == 0
  for (arm in arms) {
    own <- d[d$arm == arm, ]
    for (term in c("incidence_curve", "censored")) {
      times <- unique(own$y[if (term == "censored") status_of(own) == 0 else own$event])
      heights <- incidence_at(own, times)[, 1]
      for (k in seq_along(times)) put(method, term, c(estimate = heights[k]), "cmprsk", arm = arm, at = times[k])
    }
  }
  put_rates(d, method, "incidence", package = "cmprsk", function(own, time) {
    is_past_the_end <- time > max(own$y) && any(status_of(own)[own$y == max(own$y)] == 0)
    if (is_past_the_end) c(NA, NA) else incidence_at(own, time)[1, ]
  })
  put_follow_up(d, method, censored)
}
