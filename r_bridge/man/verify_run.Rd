\name{verify_run}
\alias{verify_run}
\alias{compare_runs}
\alias{score_patients}
\title{Verify, compare and use a finished run}
\description{
\code{verify_run} checks a run's files, data, plan and lock against its record, and can have R's standard packages recompute
its confirmatory numbers. \code{compare_runs} lists what differs between two runs. \code{score_patients} applies a model that
a run saved.
}
\usage{
verify_run(run, rerun = FALSE, against_r = FALSE, out = NULL, data = NULL,
           inputs = NULL)

compare_runs(first, second, tolerance = 0)

score_patients(run, analysis, data)
}
\arguments{
\item{run, first, second}{An output folder, or what \code{\link{run_plan}} returned.}
\item{rerun}{Whether to run the plan again, and compare.}
\item{against_r}{Whether to recompute the numbers. This needs \code{\link{setup_r}(verification = TRUE)}.}
\item{out}{The CSV file for the recomputed numbers; by default beside the folder. A page to file is written beside it.}
\item{data}{A named list of data frames. For \code{verify_run}, those that the run was given. For \code{score_patients}, the
new patients' data, as data frames or as paths.}
\item{inputs}{The folder that the plan's paths start from, if it has moved.}
\item{tolerance}{The relative difference to ignore.}
\item{analysis}{The analysis whose model to use.}
}
\value{
\code{verify_run} and \code{compare_runs} return what they found as text, of length zero if all is well. After
\code{against_r = TRUE}, \code{as.data.frame} of the result has each number beside R's. \code{score_patients} returns a data
frame.
}
