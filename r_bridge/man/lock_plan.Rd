\name{lock_plan}
\alias{lock_plan}
\alias{amend_plan}
\alias{render_sap}
\title{Lock, amend and render a plan}
\description{
\code{lock_plan} records what a plan means, so that any later change needs \code{amend_plan} and a reason.
\code{render_sap} writes the plan as a readable statistical analysis plan with empty tables. None needs the data.
}
\usage{
lock_plan(plan)

amend_plan(plan, reason)

render_sap(plan, out = "sap.html")
}
\arguments{
\item{plan}{The path of a TOML file. \code{render_sap} also takes a plan as a named list.}
\item{reason}{Why the plan changed. The report shows this.}
\item{out}{The HTML file to write.}
}
\value{
\code{lock_plan} and \code{render_sap} return the path of the file that they wrote, invisibly. \code{amend_plan} returns the
changes, in words.
}
\examples{
if (erplan_available()) {
  plan <- init_plan("effect", tempfile(fileext = ".toml"))
  lock_plan(plan)
  cat('variance = "robust"\n', file = plan, append = TRUE)
  amend_plan(plan, "The arms' variances may differ")
}
}
