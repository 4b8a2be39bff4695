# A binary outcome: glm with g-computation, mantelhaen.test, fisher.test and binom.test.
# The variances of g-computation and the Miettinen-Nurminen limits are in no standard package, and are written out here.

count_events <- function(d) sum(d$y)

logistic_model <- function(y, x) glm(y ~ x - 1, binomial, control = list(epsilon = 1e-12, maxit = 200))

# A separated patient's risk is 0 or 1, and adds no information.
logistic_covariance <- function(fit) {
  x <- model.matrix(fit)
  p <- ifelse(abs(fit$y - fitted(fit)) < 1e-9, fit$y, fitted(fit))
  bread <- MASS::ginv(crossprod(x * sqrt(p * (1 - p))), tol = 1e-11)
  if (plan$variance == "ge_hc0") crossprod((x * (fit$y - p)) %*% bread) else bread
}

fit_logistic <- function(d, x) {
  fit <- logistic_model(d$y, cbind(1, x))
  last <- ncol(x) + 1
  covariance <- logistic_covariance(fit)
  finite(coef(fit)[last], sqrt(vcov(fit)[last, last]), sqrt(covariance[last, last]))
}

trend <- function(d) dose_coefficient(d, fit_logistic)

# Each arm's marginal risk, with their covariance.
marginal_risks <- function(d) {
  n <- nrow(d)
  covariates <- covariate_matrix(d)
  design <- function(arm) {
    indicators <- outer(as.character(arm), arms, "==") + 0
    if (!plan$interactions) return(cbind(indicators, covariates))
    do.call(cbind, c(list(indicators), lapply(seq_along(arms), function(a) covariates * indicators[, a])))
  }
  kept <- is_independent(design(d$arm), matrix(0, n))
  fit <- logistic_model(d$y, design(d$arm)[, kept, drop = FALSE])
  designs <- lapply(arms, function(arm) design(rep(arm, n))[, kept, drop = FALSE])
  predicted <- matrix(sapply(designs, function(x) plogis(x %*% coef(fit))), n)
  for (a in seq_along(arms)) {
    own <- d$y[d$arm == arms[a]]
    if (length(unique(own)) < 2) predicted[, a] <- own[1]
  }
  predicted <- round(predicted, 9)
  if (plan$variance == "ye") {
    covariance <- ye_covariance(d$y, d$arm, predicted)
  } else {
    gradient <- do.call(rbind, lapply(seq_along(arms), function(a) colMeans(designs[[a]] * predicted[, a] * (1 - predicted[, a]))))
    covariance <- gradient %*% logistic_covariance(fit) %*% t(gradient)
  }
  is_irregular <- !all(kept) || min(fitted(fit), 1 - fitted(fit)) < 1e-7
  doubt <- if (is_irregular) "R's logistic model is separated or has aliased columns" else ""
  list(risks = setNames(colMeans(predicted), arms), covariance = covariance, doubt = doubt)
}

root <- function(variance) if (isTRUE(variance > 1e-9)) sqrt(variance) else NA

put_means <- function(d, method) {
  if (method == "exact") {
    for (arm in arms) {
      y <- d$y[d$arm == arm]
      limits <- if (length(y)) binom.test(sum(y), length(y), conf.level = confidence)$conf.int else c(NA, NA)
      put(method, "mean", c(estimate = mean(y), lower = limits[1], upper = limits[2]), "stats", arm = arm)
    }
  } else if (plan$confounded && method == "adjusted") {
    skip(method, "mean", NOT_STANDARD)
  } else if (method != "mantel_haenszel") {
    found <- marginal_risks(d)
    for (a in seq_along(arms)) {
      risk <- found$risks[[a]]
      se <- root(found$covariance[a, a])
      limits <- wald(qlogis(risk), se / (risk * (1 - risk)), confidence, back = plogis)[c("lower", "upper")]
      put(method, "mean", c(estimate = risk, se = se, limits), "stats", arm = arms[a], doubt = found$doubt)
    }
  }
}

compare <- function(d, method, term, arm, versus) {
  if (method == "exact") return(fisher(two_arms(d, arm, versus)))
  if (term == "cmh") return(cmh(if (is.na(arm)) d else two_arms(d, arm, versus)))
  if (method == "mantel_haenszel") return(mantel_haenszel(two_arms(d, arm, versus), term))
  if (term == "conditional_odds_ratio") return(contrast(arm_coefficient(d, fit_logistic, arm, versus), "stats", TRUE))
  if (plan$confounded && method == "adjusted") return(skip(method, term, NOT_STANDARD))
  found <- marginal_risks(d)
  pair <- match(c(arm, versus), arms)
  p <- unname(found$risks[pair])
  linked <- switch(term, difference = p, ratio = log(p), odds_ratio = qlogis(p))
  gradient <- c(1, -1) / switch(term, difference = 1, ratio = p, odds_ratio = p * (1 - p))
  estimate <- if (all(is.finite(linked))) round(linked[1] - linked[2], 9) else NA
  se <- root(c(gradient %*% found$covariance[pair, pair] %*% gradient))
  contrast(c(estimate = estimate, se = se, df = Inf), "stats", term != "difference", span = 1, doubt = found$doubt)
}

fisher <- function(d) {
  if (any(table(d$arm) == 0)) return(list(statistics = c(p_value = NA, sign = NA), package = "stats"))
  p <- fisher.test(table(d$arm, factor(d$y, 0:1)))$p.value
  list(statistics = c(p_value = p, sign = sign(unname(diff(tapply(d$y, d$arm, mean))))), package = "stats")
}

# Arm by outcome by stratum, for the strata that hold two arms. mantelhaen.test needs two strata, so one gets a
# companion in which nobody has the event, and which adds nothing to any statistic.
stratified_table <- function(d) {
  is_shared <- ave(as.integer(d$arm), d$block, FUN = function(arm) length(unique(arm))) > 1
  d <- d[is_shared, ]
  counts <- table(d$arm, factor(d$y, 0:1), factor(d$block, c(unique(d$block), 0)))
  counts[, 1, "0"] <- 1
  counts
}

cmh <- function(d) {
  varies <- ave(d$y, d$block, FUN = function(y) length(unique(y))) > 1
  is_shared <- ave(as.integer(d$arm), d$block, FUN = function(arm) length(unique(arm))) > 1
  d <- droplevels(d[varies & is_shared, ])
  if (nlevels(d$arm) < 2) return(chi_square(NA, 0, "stats"))
  test <- mantelhaen.test(stratified_table(d), correct = FALSE)
  direction <- if (nlevels(d$arm) == 2) sign(round(log(unname(test$estimate)), 10)) else NA
  chi_square(unname(test$statistic), unname(test$parameter), "stats", direction)
}

mantel_haenszel <- function(d, term) {
  counts <- stratified_table(d)
  real <- dimnames(counts)[[3]] != "0"
  x1 <- counts[2, 2, real]
  x0 <- counts[1, 2, real]
  n1 <- x1 + counts[2, 1, real]
  n0 <- x0 + counts[1, 1, real]
  n <- as.numeric(n1 + n0)
  nothing <- c(estimate = NA, se = NA, df = Inf)
  if (!any(real)) return(contrast(nothing, "stats"))
  if (term == "difference") return(miettinen_nurminen(x1, as.numeric(n1), x0, as.numeric(n0)))
  if (term == "odds_ratio") {
    test <- mantelhaen.test(counts, correct = FALSE)
    found <- c(estimate = log(unname(test$estimate)), se = diff(log(c(test$conf.int))) / (2 * qnorm(0.975)), df = Inf)
  } else {
    r <- sum(x1 / n * n0)
    s <- sum(x0 / n * n1)
    variance <- sum((x1 + x0) * (n1 / n) * (n0 / n) - x1 / n * x0) / (r * s)
    found <- c(estimate = log(r / s), se = root(variance), df = Inf)
  }
  contrast(if (is.finite(found[["estimate"]])) round(found, 14) else nothing, "stats", is_ratio = TRUE)
}

# The restricted risks are found by search, where erplan solves a cubic.
miettinen_nurminen <- function(x1, n1, x0, n0) {
  n <- n1 + n0
  w <- n1 * n0 / n / sum(n1 * n0 / n)
  estimate <- round(sum(w * (x1 / n1 - x0 / n0)), 14)
  z <- function(delta) {
    if (abs(estimate - delta) < 1e-14) return(0)
    p0 <- mapply(function(x1, n1, x0, n0) {
      score <- function(p) x1 / (p + delta) - (n1 - x1) / (1 - p - delta) + x0 / p - (n0 - x0) / (1 - p)
      range <- c(max(0, -delta) + 1e-13, min(1, 1 - delta) - 1e-13)
      if (score(range[1]) <= 0) range[1] else if (score(range[2]) >= 0) range[2] else uniroot(score, range, tol = 1e-14)$root
    }, x1, n1, x0, n0)
    p1 <- p0 + delta
    (estimate - delta) / sqrt(sum(w^2 * (p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0) * n / (n - 1)))
  }
  limit <- function(edge) {
    if (abs(estimate - edge) < 1e-9) return(edge)
    target <- -edge * qnorm((1 + confidence) / 2)
    uniroot(function(delta) z(delta) - target, sort(c(estimate, edge * (1 - 1e-9))), tol = 1e-12)$root
  }
  sato <- estimate * sum((n1^2 * x0 - n0^2 * x1 + n1 * n0 * (n0 - n1) / 2) / n^2) + sum((x1 * (n0 - x0) + x0 * (n1 - x1)) / (2 * n))
  se <- root(sato / sum(n1 * n0 / n)^2)
  statistics <- c(estimate = estimate, se = se, lower = limit(-1), upper = limit(1), p_value = 2 * pnorm(-abs(z(0))), sign = sign(estimate))
  if (!is.null(plan$margin) && abs(plan$margin) < 1) {
    statistics["p_non_inferiority"] <- pnorm(z(plan$margin), lower.tail = plan$better == "lower")
  }
  list(statistics = statistics, package = "stats", wald = c(estimate, se))
}
