\name{install_erplan}
\alias{install_erplan}
\alias{erplan_available}
\alias{setup_r}
\title{Install and find the Python package}
\description{
\code{install_erplan} makes a virtual environment with the Python package, and sets up its private R for grf and glmnet.
reticulate finds that environment, or the Python that \env{RETICULATE_PYTHON} or an active virtual environment names.
\code{erplan_available} says whether the Python package was found.
}
\usage{
install_erplan(source, envname = "r-erplan", cpu_only = TRUE)

erplan_available()

setup_r(verification = FALSE, with = NULL)
}
\arguments{
\item{verification}{Whether \code{setup_r} adds the packages that \code{\link{verify_run}} recomputes with to erplan's private R.}
\item{with}{Further conda-forge packages for that R.}
\item{source}{The path of erplan's repository or wheel, or \code{"git+"} and its URL.}
\item{envname}{The virtual environment's name or path.}
\item{cpu_only}{On Linux, whether to take torch from PyTorch's index of CPU builds, which spares several GB of CUDA.}
}
\examples{
erplan_available()
}
