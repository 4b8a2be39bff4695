# Recurrent events: survival's coxph on the intervals at risk, clustered by patient.

count_events <- function(d) sum(d$event)

trend <- function(d) dose_coefficient(d, fit_cox, stratified = TRUE)

compare <- function(d, method, term, arm, versus) {
  contrast(arm_coefficient(d, fit_cox, arm, versus, stratified = TRUE), "survival", is_ratio = TRUE)
}
