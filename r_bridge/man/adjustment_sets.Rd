\name{adjustment_sets}
\alias{adjustment_sets}
\title{What to adjust for}
\description{The sets of variables that identify a total effect in a causal diagram.}
\usage{adjustment_sets(diagram, exposure = NULL, outcome = NULL, type = c("minimal", "optimal"))}
\arguments{
\item{diagram}{dagitty's model code, or a dagitty object.}
\item{exposure, outcome}{Node names; by default those that the diagram marks.}
\item{type}{All minimal sets (up to 1,000), or the one set of least variance.}
}
\value{
A list of character vectors; an empty vector means that no adjustment is needed. Where no set identifies the effect, an
error of class \code{erplan_not_identifiable}.
}
\examples{
if (erplan_available()) {
  adjustment_sets("dag { weight -> auc -> response  weight -> response }", "auc", "response")
}
}
