# Events: for each line of the tables, its patients, their worst grades, its rates and its risk differences.

# Each line's labels, and the numbers of its events.
lines_of <- function(d) {
  everything <- seq_len(nrow(d))
  line <- function(variable, members, group = NA, level = NA) {
    list(variable = variable, group = as.character(group), level = as.character(level), members = members)
  }
  lines <- list(line("any event", everything))
  for (sent in events$overview) lines <- c(lines, list(line(sent$name, which(sent$values == 1))))
  columns <- events$columns
  if (length(columns) == 2) {
    classes <- split(everything, d$organ_class)
    lines <- c(lines, lapply(classes, function(own) line(columns[1], own, d$organ_class[own[1]])))
  }
  if (length(columns)) {
    terms <- split(everything, paste(as.integer(d$organ_class), as.integer(d$term)))
    lines <- c(lines, lapply(terms, function(own) line(columns[length(columns)], own, d$organ_class[own[1]], d$term[own[1]])))
  }
  unname(c(lines, lapply(setdiff(events$listed_terms, d$term), function(term) line(columns[1], integer(), level = term))))
}

# `d` has the events, with `patient` a row of `everyone`. Returns each line's number of patients.
count_events <- function(d, lines, arm) {
  is_in_arm <- of_arm(everyone$arm, arm)
  size <- sum(is_in_arm)
  members <- lapply(lines, function(line) line$members[is_in_arm[d$patient[line$members]]])
  n <- vapply(members, function(own) length(unique(d$patient[own])), 0)
  statistics <- list(n = n, percent = 100 * n / size, events = lengths(members))
  if (!is.null(events$per)) {
    total <- sum(everyone$time_at_risk[is_in_arm])
    put_many("descriptive", "summary", list(time_at_risk = total), "base", arm = arm)
    time <- vapply(members, function(own) sum(times_at_risk(d, own)[is_in_arm]), 0)
    statistics <- c(statistics, list(time_at_risk = time, rate = events$per * n / time, event_rate = events$per * lengths(members) / total))
  }
  put_many("descriptive", "summary", statistics, "base",
    arm = arm, variable = label_of(lines, "variable"), group = label_of(lines, "group"), level = label_of(lines, "level")
  )
  if (events$has_grades) {
    is_graded <- !seq_along(lines) %in% (1 + seq_along(events$overview))
    count_worst_grades(d, lines[is_graded], members[is_graded], arm, size)
  }
  n
}

label_of <- function(lines, name) vapply(lines, `[[`, "", name)

# Every patient's, for the line whose events are `own`.
times_at_risk <- function(d, own) {
  time <- everyone$time_at_risk
  if (events$has_onsets) {
    latest_first <- own[order(d$onset[own], decreasing = TRUE)]
    time[d$patient[latest_first]] <- d$onset[latest_first]  # the last assignment, the earliest onset, stands
  }
  time
}

count_worst_grades <- function(d, lines, members, arm, size) {
  grades <- c(levels(d$grade), "(not graded)")
  n <- vapply(members, function(own) {
    worst_first <- own[order(d$grade[own], decreasing = TRUE, na.last = TRUE)]
    worst <- as.integer(d$grade[worst_first[!duplicated(d$patient[worst_first])]])
    as.numeric(tabulate(replace(worst, is.na(worst), length(grades)), length(grades)))
  }, numeric(length(grades)))
  put_many("descriptive", "worst_grade", list(n = c(n), percent = 100 * c(n) / size), "base",
    arm = arm, variable = grades,
    group = rep(label_of(lines, "group"), each = length(grades)), level = rep(label_of(lines, "level"), each = length(grades))
  )
}

# The root of a decreasing function within each of many intervals at once, or else the nearer end.
bisect <- function(f, low, high) {
  for (step in 1:50) {
    middle <- (low + high) / 2
    is_below_root <- f(middle) > 0
    is_below_root[is.na(is_below_root)] <- FALSE
    low <- ifelse(is_below_root, middle, low)
    high <- ifelse(is_below_root, high, middle)
  }
  (low + high) / 2
}

# Miettinen and Nurminen's limits are in no standard package. The restricted risks are found by search, where erplan
# solves a cubic.
risk_differences <- function(x1, n1, x0, n0) {
  estimate <- x1 / n1 - x0 / n0
  z <- function(delta) {
    score <- function(p) x1 / (p + delta) - (n1 - x1) / (1 - p - delta) + x0 / p - (n0 - x0) / (1 - p)
    p0 <- bisect(score, pmax(0, -delta), pmin(1, 1 - delta))
    p1 <- p0 + delta
    (estimate - delta) / sqrt((p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0) * (n1 + n0) / (n1 + n0 - 1))
  }
  critical <- qnorm((1 + plan$confidence) / 2)
  edge <- rep(1, length(estimate))
  list(
    estimate = estimate,
    lower = bisect(function(delta) z(delta) - critical, -edge, estimate),
    upper = bisect(function(delta) z(delta) + critical, estimate, edge)
  )
}
