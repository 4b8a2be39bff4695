\name{erplan_results}
\alias{erplan_results}
\alias{as.data.frame.erplan_results}
\alias{summary.erplan_results}
\alias{plot.erplan_results}
\alias{tidy.erplan_results}
\alias{autoplot.erplan_results}
\alias{open_report}
\alias{read_results}
\alias{report_tables}
\title{The results of a plan}
\description{
Printing gives the findings, and in R Markdown or Quarto each analysis's main table too. \code{report_tables} gives the
report's tables as data frames of text, which print there as tables. \code{plot} and \code{ggplot2::autoplot} draw an
analysis's main figure. \code{read_results} opens the folder of an earlier run.
 \code{as.data.frame} gives \file{results.csv}, with one number in each row.
broom's \code{tidy} gives a row for each estimate, and \code{summary} the main ones. \code{open_report} opens the report in a
browser.
}
\usage{
\method{as.data.frame}{erplan_results}(x, ...)

\method{summary}{erplan_results}(object, ...)

\method{plot}{erplan_results}(x, analysis = NULL, term = NULL, ...)

report_tables(results, analysis = NULL)

open_report(results)

read_results(folder)
}
\arguments{
\item{x, object, results}{What \code{\link{run_plan}} returned.}
\item{folder}{An output folder.}
\item{analysis}{The analysis to plot, by default the first that has estimates; or those whose tables to give, by default all.}
\item{term}{The term of \file{results.csv} to plot; by default the analysis's main one.}
\item{...}{For \code{plot}, graphical parameters.}
}
\examples{
if (erplan_available()) {
  plan <- list(
    study = list(id = "teeth", subject = FALSE),
    analyses = list(growth = list(
      kind = "effect", treatment = "dose", control = 0.5, outcome = "len", randomized = TRUE
    ))
  )
  results <- run_plan(plan, tempfile(), data = list(trial = ToothGrowth))
  print(summary(results))
  plot(results)
  head(as.data.frame(results))
}
}
