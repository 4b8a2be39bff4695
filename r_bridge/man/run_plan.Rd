\name{run_plan}
\alias{run_plan}
\alias{check_plan}
\alias{init_plan}
\alias{plan_schema}
\title{Check and run an analysis plan}
\description{
\code{init_plan} writes a commented plan that runs as it is, and \code{plan_schema} gives the JSON Schema of plans.
\code{check_plan} validates a plan against its data, and shows what will be adjusted for and why.
\code{run_plan} also runs it, and writes the results, the report and the manifest.
}
\usage{
init_plan(kind = "effect", out = "plan.toml")

plan_schema()

check_plan(plan, data = NULL, only = NULL, blinded = FALSE)

run_plan(plan, out = "out", data = NULL, only = NULL, jobs = NULL,
         scheduler = NULL, blinded = FALSE,
         progress = !isTRUE(getOption("knitr.in.progress")))
}
\arguments{
\item{kind}{The kind of analysis to start from.}
\item{plan}{The path of a TOML file, or the same plan as a named list.}
\item{data}{A list of data frames, named as the plan's data sets. Each takes the place of that data set's source.}
\item{only}{The names of the analyses to take; by default all.}
\item{out}{The output folder, where earlier results are moved aside and never overwritten. For \code{init_plan}, the file to write.}
\item{jobs}{The number of worker processes; by default one for each core.}
\item{scheduler}{The address of a Dask scheduler to use instead.}
\item{blinded}{Whether to shuffle the arms and withhold every result, for a dry run.}
\item{progress}{Whether to print progress.}
}
\value{
\code{run_plan} returns \link{erplan_results}, and \code{check_plan} an object to print.
A refused plan is an error of class \code{erplan_refusal}; every error also has the class \code{erplan_error}, and every
warning \code{erplan_warning}.
}
\examples{
plan <- list(
  study = list(id = "teeth", subject = FALSE),
  analyses = list(growth = list(
    kind = "effect", treatment = "supp", control = "VC", outcome = "len",
    covariates = "dose", randomized = TRUE
  ))
)
if (erplan_available()) {
  print(check_plan(plan, data = list(trial = ToothGrowth)))
  run_plan(plan, tempfile(), data = list(trial = ToothGrowth))
}
}
