\name{deeprab}
\alias{deeprab}
\alias{predict.deeprab}
\alias{variable_importance}
\title{Estimate who benefits from a treatment}
\description{DeepRAB, called as \code{grf::causal_forest} is. A fit is plain R data, so \code{saveRDS} keeps it.}
\usage{
deeprab(X, Y, W, W.hat = NULL, seed = NULL,
        procedure = c("ensemble", "published"), grid.sample = 12, device = "cpu", ...)

\method{predict}{deeprab}(object, newdata = NULL, ...)

variable_importance(forest, ...)
}
\arguments{
\item{X, newdata}{Covariates: a matrix or a data frame, which may hold factors and missing values.
  Without \code{newdata}, each training patient is predicted by a fit on other patients, which takes five more fits.}
\item{Y}{The outcome, continuous or 0/1.}
\item{W}{The treatment, 0/1 or logical.}
\item{W.hat}{The chance of treatment: one number, or one for each patient. It is estimated unless given.}
\item{seed}{By default one that follows from \code{set.seed}; the random state is left as it was.}
\item{procedure}{erplan's ensemble, or the published procedure.}
\item{grid.sample}{For the published procedure, how many settings of its grid to cross-validate.}
\item{device}{Where torch trains the networks.}
\item{object, forest}{A fit. \code{variable_importance} hands any other forest on to grf.}
\item{...}{Arguments that only tune a forest are ignored with a warning. Others, such as \code{clusters}, are refused.}
}
\value{
\code{predict} returns a data frame whose column \code{predictions} is the expected outcome under treatment less that under
control. \code{variable_importance} returns a matrix of one column, which sums to 1.
}
\examples{
if (erplan_available()) {
  X <- matrix(rnorm(400 * 5), 400)
  W <- rbinom(400, 1, 0.5)
  Y <- W * (X[, 1] > 0) + X[, 2] + rnorm(400)
  fit <- deeprab(X, Y, W, W.hat = 0.5)
  print(variable_importance(fit))
  head(predict(fit, X)$predictions)
}
}
