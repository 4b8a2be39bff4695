# The MMRM, by the package mmrm. `everyone` has a row for each patient analysed, and `course` each patient's visits.

visits <- plan$visits
everyone$y <- course$y[everyone$row, , drop = FALSE]
STRUCTURES <- c(
  unstructured = "us", toeplitz_heterogeneous = "toeph", toeplitz = "toep",
  ar1_heterogeneous = "ar1h", ar1 = "ar1", compound_symmetry = "cs"
)
NOTHING <- c(estimate = NA, se = NA, df = Inf)

# The covariates' columns for these patients, and their values for least-squares means over some rows, from emmeans.
covariate_design <- function(d, rows) {
  names <- covariates_of(d)
  d <- droplevels(d[c("row", names)])
  formula <- reformulate(c("1", names))
  x <- model.matrix(formula, d)
  typical <- colMeans(x[rows, , drop = FALSE])
  factors <- Filter(function(name) nlevels(droplevels(d[rows, , drop = FALSE])[[name]]) > 1, names)
  if (length(factors) && plan$weights == "equal") {
    used <- droplevels(d[rows, factors, drop = FALSE])
    size <- ncol(model.matrix(reformulate(factors), used))
    grid <- emmeans::qdrg(reformulate(factors), used, numeric(size), diag(size), nesting = nesting_of(used),
      rg.limit = 1e6)
    weights <- emmeans::emmeans(grid, "1")@linfct[1, ]
    for (name in factors) {
      own <- paste0(name, levels(used[[name]]))
      shares <- setNames(c(1 - sum(weights[own[-1]]), weights[own[-1]]), own)
      typical[intersect(own, names(typical))] <- shares[intersect(own, names(typical))]
    }
  }
  variable <- c("", names)[attr(x, "assign") + 1]
  list(x = x[, -1, drop = FALSE], typical = typical[-1],
    by_visit = sub("_missing", "", variable[-1]) %in% plan$by_visit)
}

arm_indicators <- function(arm) outer(as.character(arm), arms, "==") + 0

# Rows of the MMRM's design: a mean for each arm at each visit, and the covariates.
design_rows <- function(arm, visit, x, by_visit) {
  varying <- cbind(arm_indicators(arm), x[, by_visit, drop = FALSE])
  at_each_visit <- lapply(seq_along(visits), function(j) varying * (visit == j))
  unname(do.call(cbind, c(at_each_visit, list(x[, !by_visit, drop = FALSE]))))
}

# mmrm's default optimiser stops in the fourth digit, so Newton's method finishes from where nlminb ends.
tight <- structure(function(par, fn, gr, hessian, control) {
  objective <- function(theta) {
    value <- fn(theta)
    if (is.finite(value)) value else Inf
  }
  found <- nlminb(par, objective, gr, control = list(iter.max = 2000, eval.max = 4000))
  for (step in 1:20) {
    gradient <- c(gr(found$par))
    change <- solve(hessian(found$par), gradient)
    found$par <- found$par - change
    if (abs(sum(change * gradient)) < 1e-12) return(list(par = found$par, objective = fn(found$par), convergence = 0,
      message = ""))
  }
  stop("mmrm did not converge")
}, use_hessian = TRUE)

# The fit to the outcomes `y`, a matrix of patients by visits. It is made in units of their standard deviation.
fit_mmrm <- function(arm, y, design, structure, df = "residual", start = NULL) {
  cell <- which(!is.na(y), arr.ind = TRUE)
  x <- design_rows(arm[cell[, 1]], cell[, 2], design$x[cell[, 1], , drop = FALSE], design$by_visit)
  kept <- is_independent(x, matrix(0, nrow(x)))
  ordinary <- lm.fit(x[, kept, drop = FALSE], y[cell])
  unit <- sd(ordinary$residuals)
  long <- data.frame(x[, kept, drop = FALSE], y = ordinary$residuals / unit, patient = factor(cell[, 1]),
    visit = factor(cell[, 2], seq_along(visits)))
  fixed <- c("0", names(long)[seq_len(sum(kept))])
  seen <- sort(unique(cell[, 2]))
  if (length(seen) == 1) {
    fit <- lm(reformulate(fixed, "y"), long)
    covariance <- matrix(sigma(fit)^2)
  } else {
    control <- mmrm::mmrm_control(
      method = c(kenward_roger = "Kenward-Roger", satterthwaite = "Satterthwaite", residual = "Residual")[[df]],
      vcov = if (df == "kenward_roger") "Kenward-Roger-Linear", optimizer_fun = tight, start = start,
      drop_visit_levels = structure %in% c("unstructured", "compound_symmetry")
    )
    term <- sprintf("%s(visit | patient)", STRUCTURES[[structure]])
    fit <- suppressMessages(mmrm::mmrm(reformulate(c(fixed, term), "y"), long, control = control))
    covariance <- mmrm::VarCorr(fit)[as.character(seen), as.character(seen)]
  }
  b <- replace(numeric(ncol(x)), kept, ordinary$coefficients + unit * coef(fit))
  list(
    fit = fit, b = b, kept = kept, offset = ordinary$coefficients / unit, unit = unit, seen = seen,
      covariance = unit^2 * covariance,
    cell = cell, x = x, rows = qr(t(x[!duplicated(x), , drop = FALSE])),
      package = if (length(seen) == 1) "stats" else "mmrm"
  )
}

# Whether a combination of the coefficients lies in the span of the design's rows.
is_estimable <- function(rows, l) max(abs(qr.resid(rows, l))) < 1e-6

mmrm_combination <- function(model, l) {
  if (!is_estimable(model$rows, l)) return(NOTHING)
  kept <- l[model$kept]
  if (model$package == "stats") {
    found <- list(se = sqrt(c(kept %*% vcov(model$fit) %*% kept)), df = df.residual(model$fit))
  } else {
    found <- mmrm::df_1d(model$fit, kept)
  }
  if (isTRUE(found$df < 0.5)) found <- list(se = NA, df = Inf)
  c(estimate = sum(l * model$b), se = model$unit * found$se, df = found$df)
}

# An analysis is a function of the arms' weights and some visits, which gives the estimate, its se and its df.
mmrm_analysis <- function(d, structure) {
  design <- covariate_design(d, which(!is.na(d$y), arr.ind = TRUE)[, 1])
  model <- fit_mmrm(d$arm, d$y, design, structure, plan$df)
  combination <- function(weights, at) {
    cells <- expand.grid(arm = arms, visit = at)
    typical <- matrix(design$typical, nrow(cells), length(design$typical), byrow = TRUE)
    colSums(design_rows(cells$arm, cells$visit, typical, design$by_visit) * weights) / length(at)
  }
  estimate <- function(weights, at) mmrm_combination(model, combination(weights, at))
  list(estimate = estimate, combination = combination, model = model, design = design, package = model$package,
    doubt = "")
}

# mmrm tests coefficients against zero, and the fit is of residuals, so their offset is put back first.
put_arm_by_visit <- function(analysis) {
  model <- analysis$model
  contrasts <- NULL
  for (arm in arms[-1]) {
    known <- Filter(function(l) is_estimable(model$rows, l),
      lapply(model$seen, analysis$combination, weights = weights_of(arm, arms[1])))
    for (later in known[-1]) contrasts <- rbind(contrasts, (later - known[[1]])[model$kept])
  }
  if (is.null(contrasts)) return(put("mmrm", "arm_by_visit", c(f = NA, numerator_df = NA, df = NA, p_value = NA),
    "mmrm"))
  fit <- model$fit
  fit$beta_est <- fit$beta_est + model$offset
  test <- mmrm::df_md(fit, contrasts)
  if (test$num_df < nrow(contrasts)) stop("the variances differ too much for mmrm's F test")
  statistics <- c(f = test$f_stat, numerator_df = test$num_df, df = test$denom_df, p_value = test$p_val)
  if (plan$df == "satterthwaite" && test$denom_df == 2) {
    skip("mmrm", "arm_by_visit", "mmrm gives no F test fewer than 2 degrees of freedom")
    statistics <- statistics[c("f", "numerator_df")]
  }
  put("mmrm", "arm_by_visit", statistics, "mmrm", doubt = if (isTRUE(test$denom_df > 0 && test$f_stat > 0)) "" else "R's F test is negative")
}

put_the_models_own <- function(analysis, structure) {
  model <- analysis$model
  if (length(visits) > 1) attempt("mmrm", "arm_by_visit", put_arm_by_visit(analysis))
  labels <- visits[model$seen]
  correlation <- cov2cor(model$covariance)
  for (j in seq_along(labels)) for (l in seq_len(j)) {
    statistics <- c(covariance = model$covariance[j, l], correlation = correlation[j, l])
    if (abs(correlation[j, l]) > 1e-4) put("mmrm", "covariance", statistics, model$package, visit = labels[j],
      level = labels[l])
  }
  skip("mmrm", "covariance", "it is too near zero to have digits to compare")
  residuals <- everyone$y[model$cell] - c(model$x %*% model$b)
  scaled <- unlist(lapply(split(seq_along(residuals), model$cell[, 1]), function(own) {
    at <- match(model$cell[own, 2], model$seen)
    backsolve(chol(model$covariance[at, at]), residuals[own], transpose = TRUE)
  }))
  put("mmrm", "residuals", c(n = length(scaled), beyond_3 = sum(abs(scaled) > 3)), model$package)
}

weights_of <- function(arm, versus = NA) (arms == arm) - (arms %in% versus)
