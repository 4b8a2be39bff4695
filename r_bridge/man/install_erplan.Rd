\name{install_erplan}
\alias{install_erplan}
\alias{erplan_available}
\title{Install and find the Python package}
\description{
\code{install_erplan} makes a virtual environment with the Python package, and sets up its private R for grf and glmnet.
reticulate finds that environment, or the Python that \env{RETICULATE_PYTHON} or an active virtual environment names.
\code{erplan_available} says whether the Python package was found.
}
\usage{
install_erplan(source, envname = "r-erplan", cpu_only = TRUE)

erplan_available()
}
\arguments{
\item{source}{The path of erplan's repository or wheel, or \code{"git+"} and its URL.}
\item{envname}{The virtual environment's name or path.}
\item{cpu_only}{On Linux, whether to take torch from PyTorch's index of CPU builds, which spares several GB of CUDA.}
}
\examples{
erplan_available()
}
