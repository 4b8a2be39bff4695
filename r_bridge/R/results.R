# Views of a run's results. They rearrange results.csv, and compute nothing.

KEYS <- c("analysis", "method", "term", "arm", "versus", "group", "variable", "level", "at")
BROOM <- c(se = "std.error", lower = "conf.low", upper = "conf.high", p_value = "p.value")
HEADLINE <- list(
  effect = c("difference", "hazard_ratio"), subgroups = c("average_effect", "heterogeneity"),
  exposure_response = c("flat", "contrast", "slope", "ec50"), adverse_events = "log_loss", simulation = c("auc", "coverage")
)
PLOTTED <- list(
  effect = c("hazard_ratio", "difference"), subgroups = "subgroup_effect", exposure_response = c("plotted_curve", "curve"),
  adverse_events = "log_loss", simulation = c("coverage", "auc")
)

print.erplan_results <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

knit_print.erplan_results <- function(x, ...) {
  literal <- function(text) gsub("([[:punct:]])", "\\\\\\1", text)
  parts <- lapply(names(x$analyses), function(name) {
    c(paste0("**", literal(name), "**"), "", paste("-", literal(x$analyses[[name]]$findings)), "")
  })
  blinded <- if (startsWith(x$text, "BLINDED")) c(sub("\n.*", "", x$text), "")
  knitr::asis_output(paste(c("", blinded, unlist(parts)), collapse = "\n"))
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
  estimates <- widened(object$table[wanted & object$table$statistic %in% c("estimate", names(BROOM)), ])
  structure(list(text = object$text, estimates = estimates), class = "summary.erplan_results")
}

print.summary.erplan_results <- function(x, ...) {
  writeLines(c(x$text, ""))
  if (nrow(x$estimates)) print(Filter(function(column) !all(is.na(column)), x$estimates), row.names = FALSE, digits = 3)
  invisible(x)
}

plot.erplan_results <- function(x, analysis = NULL, term = NULL, ...) {
  kinds <- vapply(x$analyses, `[[`, "", "kind")
  if (is.null(analysis)) analysis <- c(names(kinds)[kinds %in% names(PLOTTED)], names(kinds))[1]
  rows <- x$table[x$table$analysis == analysis, ]
  term <- intersect(if (is.null(term)) unlist(PLOTTED[kinds[analysis]]) else term, rows$term)[1]
  if (is.na(term)) abort(paste0("'", analysis, "' has no such estimates to plot. See open_report() for its tables."))
  rows <- widened(rows[rows$term == term, ])
  if (all(!is.na(rows$at))) plot_curve(rows, analysis, ...) else plot_forest(rows, paste0(analysis, ": ", term), ...)
  invisible(x)
}

plot_curve <- function(rows, title, main = title, xlab = "at", ylab = "estimate", ...) {
  rows <- rows[rows$method == rows$method[1], ]
  limits <- range(rows[c("estimate", "conf.low", "conf.high")], finite = TRUE)
  graphics::plot(range(rows$at), limits, type = "n", main = main, xlab = xlab, ylab = ylab, ...)
  for (line in split(rows, paste(rows$arm, rows$variable, rows$level))) {
    graphics::polygon(c(line$at, rev(line$at)), c(line$conf.low, rev(line$conf.high)), col = "#0b5c8e30", border = NA)
    graphics::lines(line$at, line$estimate, col = "#0b5c8e", lwd = 2)
  }
}

plot_forest <- function(rows, title, main = title, xlab = "estimate (95% CI)", ...) {
  varying <- Filter(function(column) length(unique(column)) > 1, rows[setdiff(KEYS, "at")])
  labels <- if (length(varying)) apply(varying, 1, function(row) paste(row[!is.na(row)], collapse = ", ")) else rows$method
  before <- graphics::par(mar = c(4, min(22, 1 + 0.45 * max(nchar(labels))), 3, 1))
  on.exit(graphics::par(before))
  y <- rev(seq_len(nrow(rows)))
  limits <- range(rows[c("estimate", "conf.low", "conf.high")], finite = TRUE)
  graphics::plot(rows$estimate, y, xlim = limits, ylim = range(y) + c(-0.5, 0.5), yaxt = "n", ylab = "", pch = 15,
                 main = main, xlab = xlab, ...)
  graphics::segments(rows$conf.low, y, rows$conf.high, y)
  graphics::axis(2, y, labels, las = 1, cex.axis = 0.8)
  graphics::abline(v = as.numeric(grepl("ratio$", rows$term[1])), col = "grey")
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
