\name{longitudinal_features}
\alias{longitudinal_features}
\title{Features of each visit, from its past alone}
\description{The inputs that a plan with \code{kind = "adverse_events"} gives its models.}
\usage{longitudinal_features(visits, subject, time, ...)}
\arguments{
\item{visits}{A data frame with a row for each visit.}
\item{subject, time}{The columns with the patient, and with the study day or date.}
\item{...}{The plan's keys: \code{grade}, \code{covariates}, \code{time_varying}, \code{engineerings} and so on. In
  \code{dosing}, \code{episodes} and \code{labs}, \code{data} is a data frame. An ordered factor gives the order of the grades.}
}
\details{Of an episode under way the features know only that, unless \code{episodes} has
  \code{grade_known_from_start = TRUE}. Every patient in \code{dosing}, \code{episodes} and \code{labs} must have a visit.}
\value{A data frame (a tibble for a tibble) with a row for each visit, sorted by subject and time.}
\examples{
if (erplan_available()) {
  head(longitudinal_features(ChickWeight, "Chick", "Time", covariates = "Diet",
                             time_varying = "weight", engineerings = "baseline_change"))
}
}
