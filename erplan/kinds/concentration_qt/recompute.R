# The concentration-QTc model by lme4, with pbkrtest or lmerTest, and the observed profiles by t.test.

arms <- plan$arms
confidence <- plan$confidence
everyone <- data.frame(ecgs)
d <- everyone[!is.na(everyone$change) & !is.na(everyone$concentration), ]
unit <- max(d$concentration)
d <- transform(d, active = as.numeric(arm > 0), c = concentration / unit, centred = baseline - mean(baseline),
  time = factor(time))
MODEL <- "linear_mixed"

# The fit, and a function that gives the estimate, se and df for weights on its named coefficients.
model_with <- function(...) {
  random <- c("(1 + c | subject)", if (plan$random_period) "(1 | subject:arm)")
  formula <- reformulate(c("active", "c", if (nlevels(d$time) > 1) "time", "centred", ..., random), "change")
  # lme4's optimisers can stop on the boundary short of the maximum, so this takes the best of three starts.
  control <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12))
  fit_from <- function(start) suppressMessages(do.call(lme4::lmer, list(formula, d, control = control, start = start)))
  first <- fit_from(NULL)
  is_sd <- lme4::getME(first, "lower") == 0
  reached <- unname(lme4::getME(first, "theta"))
  inside <- function(sign) ifelse(is_sd, pmax(reached, 0.2), sign * pmax(abs(reached), 0.2))
  fits <- list(first, fit_from(inside(1)), fit_from(inside(-1)))
  fit <- fits[[which.min(sapply(fits, lme4::REMLcrit))]]
  b <- lme4::fixef(fit)
  if (plan$df == "kenward_roger") adjusted <- pbkrtest::vcovAdj(fit) else tested <- lmerTest::as_lmerModLmerTest(fit)
  estimate <- function(weights) {
    if (!all(names(weights) %in% names(b))) return(c(estimate = NA, se = NA, df = NA))
    l <- replace(0 * b, names(weights), weights)
    if (plan$df == "satterthwaite") {
      found <- lmerTest::contest1D(tested, l)
      return(c(estimate = found$Estimate, se = found$`Std. Error`, df = found$df))
    }
    c(estimate = sum(l * b), se = sqrt(as.numeric(l %*% adjusted %*% l)), df = pbkrtest::Lb_ddf(l, vcov(fit), adjusted))
  }
  doubt <- if (length(attr(lme4::getME(fit, "X"), "col.dropped"))) "R's model has aliased columns" else ""
  list(fit = fit, b = b, estimate = estimate, doubt = doubt)
}

put_estimate <- function(term, model, weights, ..., more = function(found) NULL) {
  found <- model$estimate(weights)
  if (isTRUE(found[["df"]] < 0.5)) found[c("se", "df")] <- NA
  statistics <- c(wald(found[["estimate"]], found[["se"]], confidence, found[["df"]]), more(found))
  put(MODEL, term, statistics, if (plan$df == "kenward_roger") "pbkrtest" else "lmerTest", ..., doubt = model$doubt)
}

put_effect <- function(model, concentration, arm = NA) {
  verdict <- function(found) {
    upper <- found[["estimate"]] + qt(0.95, found[["df"]]) * found[["se"]]
    c(upper_90 = upper, below_10_ms = upper < 10, extrapolated = concentration > unit)
  }
  put_estimate("placebo_corrected", model, c(active = 1, c = concentration / unit), arm = arm, versus = arms[1],
    at = concentration, more = verdict)
}

log_cmax <- function(a) {
  own <- everyone[everyone$arm == a & !is.na(everyone$concentration) & everyone$concentration > 0, ]
  log(tapply(own$concentration, own$subject, max))
}

# On the boundary lme4's variances are near zero, and not at it, so only an interior fit's are compared.
put_random_effects <- function(fit) {
  parts <- lme4::VarCorr(fit)
  statistics <- c(sd_residual = sigma(fit))
  if (!lme4::isSingular(fit, 1e-2)) {
    sd <- attr(parts$subject, "stddev")
    correlation <- attr(parts$subject, "correlation")[1, 2]
    statistics <- c(statistics, sd_intercept = sd[[1]], sd_slope = sd[[2]] / unit, singular = 0)
    if (abs(correlation) > 0.01) statistics["correlation"] <- correlation
    if (plan$random_period) statistics["sd_period"] <- attr(parts$`subject:arm`, "stddev")
  }
  put(MODEL, "random_effects", statistics, "lme4")
  skip(MODEL, "random_effects", "it is at or near zero or the boundary, where R's optimiser gives few digits")
}

put_deciles <- function(model) {
  x <- lme4::getME(model$fit, "X")
  on_placebo <- setdiff(colnames(x), c("active", "c"))
  active <- cbind(d, corrected = d$change - c(x[, on_placebo] %*% model$b[on_placebo]))[d$arm > 0, ]
  values <- active$concentration
  tenth <- if (length(unique(values)) > 10) ((rank(values) - 0.5) * 10) %/% length(values) else values
  deciles <- split(active, tenth)
  for (k in seq_along(deciles)) {
    own <- deciles[[k]]
    subjects <- length(unique(own$subject))
    se <- if (subjects > 1) sqrt(c(sandwich::vcovCL(lm(corrected ~ 1, own), cluster = own$subject,
      type = "HC0"))) else NA
    statistics <- c(wald(mean(own$corrected), se, confidence, subjects - 1), n = nrow(own),
      concentration = mean(own$concentration))
    put(MODEL, "decile", statistics, "sandwich", level = k)
  }
}

attempt(MODEL, "", {
  model <- model_with()
  for (a in seq_along(arms[-1])) put_effect(model, exp(mean(log_cmax(a))), arms[a + 1])
  for (concentration in plan$at) put_effect(model, concentration)
  for (concentration in seq(0, unit, length.out = 21)) {
    put_estimate("fitted_line", model, c(active = 1, c = concentration / unit), at = concentration)
  }
  put_estimate("slope", model, c(c = 1 / unit))
  put_estimate("treatment", model, c(active = 1))
  put_estimate("baseline", model, c(centred = 1))
  put_random_effects(model$fit)
  put_deciles(model)
  put_estimate("quadratic", model_with("I(c^2)"), c(`I(c^2)` = 1 / unit^2))
})

# A column's values as a matrix of subjects by times, on one treatment.
by_subject <- function(name, a) {
  own <- everyone[everyone$arm == a & !is.na(everyone[[name]]), ]
  tapply(own[[name]], list(factor(own$subject, unique(everyone$subject)), factor(own$time + 1, seq_along(plan$times))),
    mean)
}

against_placebo <- function(x, y) {
  paired <- 2 * sum(!is.na(x - y)) > sum(!is.na(x))
  estimate <- if (paired) mean(x - y, na.rm = TRUE) else mean(x, na.rm = TRUE) - mean(y, na.rm = TRUE)
  test <- tryCatch(t.test(x, y, paired = paired), error = function(error) list(stderr = NA, parameter = Inf))
  wald(estimate, test$stderr, confidence, test$parameter[[1]])
}

for (a in seq_along(arms) - 1) {
  own <- d$subject[d$arm == a]
  counts <- c(population = length(unique(everyone$subject[everyone$arm == a])), n = length(unique(own)),
    n_ecgs = length(own))
  put(MODEL, "patients", counts, "base", arm = arms[a + 1])
  if (a == 0) next
  put_here <- function(term, statistics, ...) put("descriptive", term, statistics, "stats", arm = arms[a + 1], ...)
  logs <- log_cmax(a)
  put_here("cmax", c(n = length(logs), geometric_mean = exp(mean(logs)),
    cv_percent = 100 * sqrt(exp(var(c(logs))) - 1)))
  means <- colMeans(by_subject("concentration", a), na.rm = TRUE)
  for (k in seq_along(plan$times)) put_here("concentration", c(mean = means[[k]]), visit = plan$times[k])
  for (name in intersect(c("change", "heart_rate_change"), names(everyone))) {
    drug <- by_subject(name, a)
    placebo <- by_subject(name, 0)
    term <- if (name == "change") "qtc_change" else name
    for (k in seq_along(plan$times)) put_here(term, against_placebo(drug[, k], placebo[, k]), visit = plan$times[k])
  }
  peak <- which.max(means)
  rise <- function(a) by_subject("change", a) - by_subject("change", a)[, peak]
  later <- which(seq_along(plan$times) > peak)
  rises <- lapply(later, function(k) against_placebo(rise(a)[, k], rise(0)[, k]))
  p <- vapply(rises, function(found) against_margin(found[["estimate"]], found[["se"]], 0, "higher", found[["df"]]), 0)
  for (k in which.min(p)) {
    statistics <- c(rises[[k]][c("estimate", "se")], p_value = min(sum(!is.na(p)) * p[k], 1))
    put_here("hysteresis", statistics, visit = plan$times[later[k]], level = plan$times[peak])
  }
}
