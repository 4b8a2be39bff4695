# Goes through the plan's methods, with the functions that the outcome's own script has defined.

put_found <- function(method, term, found, ...) {
  if (is.null(found$statistics)) return()
  put(method, term, found$statistics, found$package, ..., doubt = if (is.null(found$doubt)) "" else found$doubt)
}

patients_in <- function(d) length(unique(d$patient))

put_patients <- function(d, method) {
  for (arm in arms) {
    own <- d[d$arm == arm, ]
    counts <- c(population = sum(plan$population == arm), n = patients_in(own))
    counts <- c(counts, events = count_events(own), percent = 100 * count_events(own) / nrow(own))
    if (!is.null(own$competing)) counts["competing"] <- sum(own$competing)
    if (!is.null(own$time_at_risk)) counts["time_at_risk"] <- sum(own$time_at_risk)
    if (!is.null(own$start)) counts["time_at_risk"] <- sum(own$y - own$start)
    put(method, "patients", counts, "base", arm = arm)
  }
}

put_contrasts <- function(d, method, term) {
  pairs <- if (is_test(term)) rbind(arms[1], arms[-1]) else combn(arms, 2)
  if (is_test(term) && term != "fisher") pairs <- cbind(pairs, NA)  # all arms at once
  for (k in seq_len(ncol(pairs))) {
    versus <- pairs[1, k]
    arm <- pairs[2, k]
    attempt(method, term, put_found(method, term, compare(d, method, term, arm, versus), arm = arm, versus = versus))
  }
}

put_subgroup <- function(d, method, column, arm) {
  variable <- plan$subgroups[[column]][1]
  estimates <- NULL
  doubt <- ""
  for (level in plan$subgroups[[column]][-1]) {
    own <- d[d[[column]] %in% level, ]
    in_arm <- own[own$arm == arm, ]
    in_control <- own[own$arm == arms[1], ]
    found <- contrast(c(estimate = NA, se = NA, df = Inf), "base")
    if (nrow(in_arm) && nrow(in_control)) found <- compare(own, method, plan$in_subgroups, arm, arms[1])
    if (is.null(found$statistics)) stop(NOT_STANDARD)
    counts <- c(n_arm = patients_in(in_arm), n_versus = patients_in(in_control))
    events <- c(events_arm = count_events(in_arm), events_versus = count_events(in_control))
    found$statistics <- c(found$statistics, n = sum(counts), counts, events)
    put_found(method, "subgroup_effect", found, arm = arm, versus = arms[1], variable = variable, level = level)
    if (!is.null(found$lacks_errors)) doubt <- found$lacks_errors
    if (isTRUE(found$wald[2] > 0)) estimates <- rbind(estimates, found$wald)
    if (isTRUE(nzchar(found$doubt))) doubt <- found$doubt
  }
  if (nzchar(doubt)) return(skip(method, "interaction", paste0(doubt, ", in a subgroup")))
  statistic <- if (NROW(estimates) > 1) deviance(lm(estimates[, 1] ~ 1, weights = estimates[, 2]^-2)) else NA
  put_found(method, "interaction", chi_square(statistic, NROW(estimates) - 1, "stats"), arm = arm, versus = arms[1], variable = variable)
}

for (method in names(plan$terms)) {
  d <- data_for(method)
  put_patients(d, method)
  skip(method, "overlap", "it describes the propensity model, which is not refitted")
  if (method == "adjusted" && plan$imputed) {
    skip(method, "", "its confounders were imputed at random")
    next
  }
  attempt(method, "mean", put_means(d, method))
  for (term in plan$terms[[method]]) put_contrasts(d, method, term)
  if (method %in% c("adjusted", "unadjusted")) {
    put_checks(d, method)
    if (!is.null(plan$dose)) {
      attempt(method, "trend", put_found(method, "trend", contrast(trend(d), "stats"), variable = plan$dose))
    }
  }
  for (column in if (method == names(plan$terms)[1]) names(plan$subgroups)) {
    put(method, "subgroup_missing", c(n = sum(is.na(d[[column]]))), "base", variable = plan$subgroups[[column]][1])
    for (arm in arms[-1]) attempt(method, c("subgroup_effect", "interaction"), put_subgroup(d, method, column, arm))
  }
}
for (k in seq_along(plan$described)) {
  values <- everyone[[paste0("described", k)]]
  for (arm in arms) put("descriptive", "summary", described(values[everyone$arm == arm]), "stats", arm = arm, variable = plan$described[k])
}
suppressWarnings(put_descriptions(data_for("unadjusted")))
