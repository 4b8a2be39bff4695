# An analysis's main figure, in base graphics or in ggplot2. Both draw rows of results.csv, and compute nothing.

# The terms to draw, in order of preference. `effect` falls back on its primary term.
PLOTTED <- list(
  effect = c("survival", "incidence_curve"), repeated_measures = "mean", concentration_qt = "fitted_line",
  subgroups = "subgroup_effect", exposure_response = c("plotted_curve", "curve"), adverse_events = "log_loss",
  simulation = c("coverage", "auc")
)
STARTS <- c(survival = 1, incidence_curve = 0)
BLUE <- "#0b5c8e"

# The rows of a figure, with its `shape`: steps, a curve, visits or a forest. `line` tells its lines apart, `panel` its
# parameters, and `label` a forest's rows.
figure_of <- function(results, analysis, term) {
  kinds <- vapply(results$analyses, `[[`, "", "kind")
  if (is.null(analysis)) analysis <- c(names(kinds)[kinds %in% names(PLOTTED)], names(kinds))[1]
  if (!analysis %in% names(kinds)) abort(paste0("'", analysis, "' is not an analysis of this run."))
  rows <- results$table[results$table$analysis == analysis, ]
  if (is.null(term)) term <- c(unlist(PLOTTED[kinds[analysis]]), rows$term[rows$statistic == "sign"], "difference")
  term <- intersect(term, rows$term[rows$statistic == "estimate" & !is.na(rows$value)])[1]
  if (is.na(term)) abort(paste0("'", analysis, "' has no such estimates to plot. See open_report() for its tables."))
  rows <- widened(rows[rows$term == term, ])
  rows <- rows[!is.na(rows$estimate), ]
  shape <- if (term %in% names(STARTS)) "steps" else if (length(unique(rows$at)) > 3 && !anyNA(rows$at)) "curve" else "forest"
  if (term == "mean" && length(unique(stats::na.omit(rows$visit))) > 1) shape <- "visits"
  if (shape != "forest") rows <- rows[rows$method == rows$method[1] & (shape != "visits" | !is.na(rows$visit)), ]
  if (shape == "steps") rows <- with_starts(rows, STARTS[[term]])
  rows$x <- if (shape == "visits") match(rows$visit, unique(rows$visit)) else rows$at
  rows$line <- in_order(joined(rows[c("arm", "variable", "level")]))
  rows$panel <- in_order(joined(rows[c("parameter", if (shape != "visits") "visit")]))
  varying <- Filter(function(column) length(unique(column)) > 1, rows[KEYS])
  rows$label <- if (length(varying)) joined(varying) else rows$method
  name <- gsub("_", " ", sub("_?curve$", "", sub("^plotted_", "", term)))
  if (term == "fitted_line") name <- "placebo-corrected change in QTc, ms"
  list(rows = rows, shape = shape, title = analysis, name = if (nzchar(name)) name else "response", is_ratio = endsWith(term, "ratio"))
}

joined <- function(columns) {
  parts <- lapply(names(columns), function(name) {
    ifelse(is.na(columns[[name]]), "", paste0(if (name == "versus") " against " else ", ", columns[[name]]))
  })
  sub("^, ", "", do.call(paste0, parts))
}

in_order <- function(labels) factor(labels, unique(labels))

with_starts <- function(rows, height) {
  starts <- rows[!duplicated(rows[c("arm", "parameter", "visit")]), ]
  starts$at <- 0
  starts[c("estimate", "conf.low", "conf.high")] <- height
  rows <- rbind(starts, rows)
  rows[order(rows$at), ]
}

x_label <- function(figure) switch(figure$shape, steps = "time", curve = "exposure", visits = "visit", figure$name)

plot.erplan_results <- function(x, analysis = NULL, term = NULL, ...) {
  figure <- figure_of(x, analysis, term)
  if (figure$shape == "forest") plot_forest(figure, ...) else plot_lines(figure, ...)
  invisible(x)
}

plot_lines <- function(figure, main = figure$title, xlab = x_label(figure), ylab = figure$name, ...) {
  rows <- figure$rows
  by_visit <- figure$shape == "visits"
  limits <- range(rows[c("estimate", "conf.low", "conf.high")], finite = TRUE)
  graphics::plot(range(rows$x), limits, type = "n", xaxt = if (by_visit) "n", main = main, xlab = xlab, ylab = ylab, ...)
  if (by_visit) graphics::axis(1, unique(rows$x), unique(rows$visit))
  lines <- split(rows, in_order(trimws(paste(rows$line, rows$panel))))
  for (k in seq_along(lines)) {
    line <- lines[[k]]
    type <- switch(figure$shape, steps = "s", visits = "b", "l")
    graphics::lines(line$x, line$estimate, type = type, col = k, lwd = 2)
    graphics::matlines(line$x, line[c("conf.low", "conf.high")], type = sub("b", "l", type), col = k, lty = 3)
  }
  if (length(lines) > 1) graphics::legend("bottomleft", names(lines), col = seq_along(lines), lwd = 2, bty = "n")
}

plot_forest <- function(figure, main = figure$title, xlab = figure$name, ...) {
  rows <- figure$rows
  before <- graphics::par(mar = c(4, min(22, 1 + 0.45 * max(nchar(rows$label))), 3, 1))
  on.exit(graphics::par(before))
  y <- rev(seq_len(nrow(rows)))
  limits <- range(rows[c("estimate", "conf.low", "conf.high")], finite = TRUE)
  graphics::plot(rows$estimate, y, xlim = limits, ylim = range(y) + c(-0.5, 0.5), yaxt = "n", ylab = "", pch = 15,
                 main = main, xlab = xlab, ...)
  graphics::segments(rows$conf.low, y, rows$conf.high, y)
  graphics::axis(2, y, rows$label, las = 1, cex.axis = 0.8)
  graphics::abline(v = as.numeric(figure$is_ratio), col = "grey")
}

utils::globalVariables(".data")

autoplot.erplan_results <- function(object, analysis = NULL, term = NULL, ...) {
  figure <- figure_of(object, analysis, term)
  drawn <- if (figure$shape == "forest") forest_layers(figure) else line_layers(figure)
  drawn + ggplot2::labs(title = figure$title, x = x_label(figure)) + ggplot2::theme_bw()
}

forest_layers <- function(figure) {
  rows <- figure$rows
  rows$label <- factor(rows$label, rev(unique(rows$label)))
  ggplot2::ggplot(rows, ggplot2::aes(.data$estimate, .data$label, xmin = .data$conf.low, xmax = .data$conf.high)) +
    list(
      ggplot2::geom_vline(xintercept = as.numeric(figure$is_ratio), colour = "grey60"),
      ggplot2::geom_linerange(colour = BLUE, na.rm = TRUE),
      ggplot2::geom_point(colour = BLUE, shape = 15, size = 2),
      if (figure$is_ratio) ggplot2::scale_x_log10(),
      ggplot2::labs(y = NULL)
    )
}

line_layers <- function(figure) {
  rows <- figure$rows
  apart <- ggplot2::position_dodge(0.2)
  mapping <- ggplot2::aes(.data$x, .data$estimate, ymin = .data$conf.low, ymax = .data$conf.high, colour = .data$line)
  layers <- switch(figure$shape,
    steps = list(
      ggplot2::geom_step(),
      ggplot2::geom_step(ggplot2::aes(y = .data$conf.low), linetype = 3, na.rm = TRUE),
      ggplot2::geom_step(ggplot2::aes(y = .data$conf.high), linetype = 3, na.rm = TRUE)
    ),
    curve = list(
      ggplot2::geom_ribbon(ggplot2::aes(group = .data$line), colour = NA, alpha = 0.15, na.rm = TRUE),
      ggplot2::geom_line()
    ),
    visits = list(
      ggplot2::geom_line(position = apart),
      ggplot2::geom_pointrange(position = apart, na.rm = TRUE),
      ggplot2::scale_x_continuous(breaks = unique(rows$x), labels = unique(rows$visit))
    )
  )
  ggplot2::ggplot(rows, mapping) + layers + list(
    if (nlevels(rows$panel) > 1) ggplot2::facet_wrap("panel", scales = "free"),
    if (nlevels(rows$line) == 1) ggplot2::scale_colour_manual(values = BLUE, guide = "none"),
    ggplot2::labs(y = figure$name, colour = NULL)
  )
}
