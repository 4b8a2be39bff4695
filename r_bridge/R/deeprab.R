# DeepRAB, called as grf's causal_forest is.

# What only tunes a forest. Arguments that would change the estimand, such as clusters or weights, are refused.
FOREST_ONLY <- c(
  "num.trees", "num.threads", "sample.fraction", "mtry", "min.node.size", "honesty", "honesty.fraction",
  "honesty.prune.leaves", "alpha", "imbalance.penalty", "stabilize.splits", "ci.group.size", "tune.parameters",
  "compute.oob.predictions", "Y.hat"
)

deeprab <- function(X, Y, W, W.hat = NULL, seed = NULL, procedure = c("ensemble", "published"), grid.sample = 12,
                    device = "cpu", ...) {
  check_unused(list(...))
  if (is.null(seed)) seed <- keeping_seed(sample.int(.Machine$integer.max, 1))
  training <- list(
    x = as_covariates(X), y = as_numbers(Y, "Y"), treatment = as_numbers(W, "W"),
    propensity = if (!is.null(W.hat)) as_numbers(W.hat, "W.hat"), seed = seed,
    procedure = match.arg(procedure), grid_sample = grid.sample, device = device
  )
  fit <- call_on(training, "fit")
  importance <- stats::setNames(as.vector(fit$importance), names(training$x))
  structure(list(model = fit$model, importance = importance, training = training, named = !is.null(colnames(X))), class = "deeprab")
}

predict.deeprab <- function(object, newdata = NULL, ...) {
  check_unused(list(...))
  if (is.null(newdata)) return(data.frame(predictions = as.vector(call_on(object$training, "cross_predict"))))
  x <- as_covariates(newdata)
  if (!object$named || is.null(colnames(newdata))) {
    if (ncol(x) != length(object$importance)) {
      abort(sprintf("`newdata` has %d columns, and the model was fitted on %d.", ncol(x), length(object$importance)))
    }
    names(x) <- names(object$importance)
  }
  data.frame(predictions = as.vector(call_python("predict", model = object$model, x = to_python(x))))
}

print.deeprab <- function(x, ...) {
  cat("DeepRAB fit on", length(x$training$y), "patients\nVariable importance:\n")
  print(round(sort(x$importance, decreasing = TRUE), 3))
  invisible(x)
}

variable_importance <- function(forest, ...) {
  if (!inherits(forest, "deeprab")) return(grf::variable_importance(forest, ...))
  matrix(forest$importance, dimnames = list(names(forest$importance), NULL))
}

call_on <- function(training, name) {
  training$x <- to_python(training$x)
  do.call(call_python, c(list(name), training))
}

as_covariates <- function(X) {
  if (!is.data.frame(X) && !is.matrix(X)) abort("Covariates are a matrix or a data frame, with a row for each patient.")
  as.data.frame(X)
}

as_numbers <- function(values, name) {
  if (!is.numeric(values) && !is.logical(values)) abort(paste0("`", name, "` must be numeric or logical: no coding is guessed."))
  as.array(as.double(unclass(values)))
}

check_unused <- function(arguments) {
  given <- names(Filter(function(value) !is.null(value) && !isFALSE(value), arguments))
  if (length(arguments) && (is.null(names(arguments)) || length(setdiff(given, FOREST_ONLY)))) {
    abort(paste0("DeepRAB has no argument ", toString(setdiff(given, FOREST_ONLY)), " or any further unnamed one. Remove it."))
  }
  if (length(ignored <- setdiff(given, "num.threads"))) {
    warning(warningCondition(paste("DeepRAB needs no", toString(ignored), "and ignores it."), class = "erplan_warning"))
  }
}
