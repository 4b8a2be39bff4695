# Views of a run's results. They rearrange results.csv, and compute nothing.

KEYS <- c("analysis", "method", "term", "arm", "versus", "group", "variable", "level", "at", "parameter", "visit")
BROOM <- c(se = "std.error", lower = "conf.low", upper = "conf.high", p_value = "p.value")
HEADLINE <- list(
  effect = c("difference", "hazard_ratio"), repeated_measures = "difference", concentration_qt = c("slope", "placebo_corrected"),
  subgroups = c("average_effect", "heterogeneity"), exposure_response = c("flat", "contrast", "slope", "ec50", "hazard_ratio"),
  adverse_events = "log_loss", simulation = c("auc", "coverage")
)

print.erplan_results <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

as.data.frame.erplan_results <- function(x, ...) {
  x$table
}

tidy.erplan_results <- function(x, ...) {
  wide <- widened(x$table)
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(wide) else wide
}

summary.erplan_results <- function(object, ...) {
  kinds <- vapply(object$analyses, `[[`, "", "kind")[object$table$analysis]
  wanted <- paste(kinds, object$table$term) %in% unlist(Map(paste, names(HEADLINE), HEADLINE))
  primary <- object$table[object$table$statistic == "sign", ]
  wanted <- wanted | paste(object$table$analysis, object$table$term) %in% paste(primary$analysis, primary$term)
  estimates <- widened(object$table[wanted & object$table$statistic %in% c("estimate", names(BROOM)), ])
  structure(list(text = object$text, estimates = estimates), class = "summary.erplan_results")
}

print.summary.erplan_results <- function(x, ...) {
  writeLines(c(x$text, ""))
  if (nrow(x$estimates)) print(without_empty_columns(x$estimates), row.names = FALSE, digits = 3)
  invisible(x)
}

without_empty_columns <- function(frame) {
  Filter(function(column) !all(is.na(column)), frame)
}

report_tables <- function(results, analysis = NULL) {
  unknown <- setdiff(analysis, names(results$analyses))
  if (length(unknown)) abort(paste0("'", unknown[1], "' is not an analysis of this run."))
  found <- Filter(function(one) is.null(analysis) || one$analysis %in% analysis, call_python("tables", folder = results$folder))
  tables <- lapply(found, function(one) {
    columns <- as.character(one$columns)
    cells <- matrix(as.character(one$cells), ncol = length(columns), byrow = TRUE)
    table <- stats::setNames(as.data.frame(cells), columns)
    structure(table, title = one$title, notes = as.character(one$notes), stubs = one$stubs, class = c("erplan_table", "data.frame"))
  })
  structure(stats::setNames(tables, vapply(found, `[[`, "", "analysis")), class = "erplan_tables")
}

print.erplan_table <- function(x, ...) {
  writeLines(attr(x, "title"))
  print(as.data.frame(x), row.names = FALSE, right = FALSE)
  writeLines(c(strwrap(attr(x, "notes")), ""))
  invisible(x)
}

print.erplan_tables <- function(x, ...) {
  for (table in x) print(table)
  invisible(x)
}

open_report <- function(results) {
  utils::browseURL(results$report)
  invisible(results$report)
}

# A row for each estimate, and a column for each statistic, with broom's names.
widened <- function(table) {
  id <- do.call(paste, c(table[KEYS], sep = "\r"))
  wide <- table[!duplicated(id), KEYS]
  for (statistic in unique(c("estimate", names(BROOM), table$statistic))) {
    own <- table$statistic == statistic
    wide[[if (statistic %in% names(BROOM)) BROOM[[statistic]] else statistic]] <- table$value[own][match(unique(id), id[own])]
  }
  `rownames<-`(wide, NULL)
}
