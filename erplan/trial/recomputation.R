# What every kind's recomputation in R uses to hand back its numbers. Nothing here is a statistical method.

rows <- new.env()

# One term's statistics, as a named vector. NA means that R finds no finite value either.
# `doubt` says why R's number may be arbitrary where erplan gives none, as under separation.
put <- function(method, term, statistics, package, ..., at = NA, doubt = "") {
  labels <- list(arm = NA, versus = NA, group = NA, variable = NA, level = NA, parameter = NA, visit = NA)
  labels <- lapply(modifyList(labels, list(...)), as.character)
  names(statistics) <- sub("[.].*", "", names(statistics))  # c(se = x) appends any name that x had
  values <- as.numeric(statistics)
  values[!is.finite(values) & !names(statistics) %in% c("lower", "upper")] <- NA
  entry <- c(list(method = method, term = term, at = as.numeric(at), package = package, doubt = doubt), labels)
  entry <- c(lapply(entry, rep, length(values)), list(statistic = names(statistics), value = values))
  rows[[sprintf("%09d", length(rows))]] <- entry
}

# As `put`, for many entries at once. `statistics` is a named list of equally long vectors, and labels are recycled.
put_many <- function(method, term, statistics, package, ...) {
  size <- sum(lengths(statistics))
  if (!size) return()
  labels <- list(arm = NA, versus = NA, group = NA, variable = NA, level = NA, parameter = NA, visit = NA)
  labels <- lapply(modifyList(labels, list(...)), as.character)
  values <- as.numeric(unlist(statistics, use.names = FALSE))
  values[!is.finite(values)] <- NA
  entry <- c(list(method = method, term = term, at = NA_real_, package = package, doubt = ""), labels)
  entry <- c(lapply(entry, rep_len, size), list(statistic = rep(names(statistics), lengths(statistics)), value = values))
  rows[[sprintf("%09d", length(rows))]] <- entry
}

unchecked <- new.env()

# Says why a method's term is not recomputed.
skip <- function(method, term, reason) {
  unchecked[[sprintf("%09d", length(unchecked))]] <- list(method = method, term = term, reason = reason)
}

# Evaluates `code`. If R's own function fails, the terms are left unchecked, with R's message.
attempt <- function(method, terms, code) {
  tryCatch(suppressWarnings(code), error = function(error) {
    for (term in terms) skip(method, term, paste("R could not compute it:", trimws(conditionMessage(error))))
  })
}

# An estimate with its Wald limits and test, mapped `back` from the scale on which it is normal.
wald <- function(estimate, se, confidence, df = Inf, back = identity) {
  if (is.na(estimate) || is.na(se) || se <= 0) se <- NA
  half_width <- qt((1 + confidence) / 2, df) * se
  c(
    estimate = back(estimate), se = se, lower = back(estimate - half_width), upper = back(estimate + half_width),
    p_value = 2 * pt(-abs(estimate / se), df), df = df, sign = sign(estimate)
  )
}

# The one-sided p value against a margin, on the scale of `estimate`.
against_margin <- function(estimate, se, margin, better, df = Inf) {
  pt((estimate - margin) / se, df, lower.tail = better == "lower")
}

collected <- function() {
  stacked <- function(entries) {
    entries <- mget(sort(names(entries)), entries)
    if (!length(entries)) return(NULL)
    sapply(names(entries[[1]]), function(name) unname(unlist(lapply(entries, `[[`, name))), simplify = FALSE)
  }
  list(rows = stacked(rows), unchecked = stacked(unchecked))
}
