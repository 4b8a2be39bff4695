# Variables and shifts, at every parameter and visit: mean, sd, quantile and table.

# A column as it was sent: numbers, or a factor.
column_of <- function(sent) {
  values <- ifelse(is.nan(sent$values), NA_real_, sent$values)
  if (is.null(sent$levels)) return(as.numeric(values))
  factor(sent$levels[values + 1], levels = sent$levels)
}

of_arm <- function(arms, arm) if (is.na(arm)) rep(TRUE, length(arms)) else arms %in% arm

# `rows` are the arm's, and `size` is its population.
describe_numbers <- function(values, name, rows, arm, size) {
  by_occasion <- split(values[rows], occasion[rows])
  statistics <- t(vapply(by_occasion, function(x) {
    x <- x[!is.na(x)]
    n <- length(x)
    quartiles <- quantile(x, 0:4 / 4, type = 2, names = FALSE)
    c(n, size - n, if (n) mean(x) else NA, sd(x), sd(x) / sqrt(n), quartiles)
  }, numeric(10)))
  colnames(statistics) <- c("n", "missing", "mean", "sd", "se", "min", "q1", "median", "q3", "max")
  put_many("descriptive", "summary", as.data.frame(statistics), "stats",
    arm = arm, variable = name, parameter = plan$parameters, visit = plan$visits
  )
}

describe_categories <- function(values, name, rows, arm, size) {
  counts <- table(occasion = occasion[rows], level = values[rows])
  cells <- as.data.frame(counts)
  put_many("descriptive", "summary", list(n = cells$Freq, percent = 100 * cells$Freq / size), "base",
    arm = arm, variable = name, level = cells$level,
    parameter = plan$parameters[cells$occasion], visit = plan$visits[cells$occasion]
  )
  put_many("descriptive", "summary", list(missing = size - rowSums(counts)), "base",
    arm = arm, variable = name, parameter = plan$parameters, visit = plan$visits
  )
}

describe_shifts <- function(before, after, rows, arm) {
  put_shifts <- function(statistics, at, ...) {
    put_many("descriptive", "shift", statistics, "base", arm = arm, parameter = plan$parameters[at], visit = plan$visits[at], ...)
  }
  evaluated <- c(table(occasion[rows & !is.na(before) & !is.na(after)]))
  put_shifts(list(evaluated = evaluated), seq_along(evaluated))
  if (!nlevels(after)) return()
  cells <- as.data.frame(table(occasion = occasion[rows], before = before[rows], after = after[rows]))
  statistics <- list(n = cells$Freq, percent = 100 * cells$Freq / evaluated[cells$occasion])
  put_shifts(statistics, cells$occasion, group = cells$before, level = cells$after)
  only_after <- rows & is.na(before)
  cells <- as.data.frame(table(occasion = occasion[only_after], after = after[only_after]))
  put_shifts(list(missing = cells$Freq), cells$occasion, level = cells$after)
}
