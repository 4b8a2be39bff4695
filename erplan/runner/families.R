# Adjusted p values for one family, from R's own unadjusted ones. `tests` has a vector for each of their statistics.

p <- tests$p_value
p[which(tests$better != 0 & tests$sign != tests$better)] <- 1
p <- ifelse(is.na(tests$p_non_inferiority), p, pmin(2 * tests$p_non_inferiority, 1))
p[is.na(p)] <- 1
count <- length(p)

# A graph, by bisection on the level at which its sequential procedure rejects each hypothesis.
rejected_at <- function(alpha) {
  w <- family$weights
  g <- matrix(family$transitions, count)
  rejected <- rep(FALSE, count)
  while (!is.na(j <- which(!rejected & w > 0 & p <= w * alpha)[1])) {
    rejected[j] <- TRUE
    w <- w + w[j] * g[j, ]
    before <- g
    for (l in seq_len(count)) {
      loop <- before[l, j] * before[j, l]
      g[l, ] <- if (loop < 1 - 1e-12) (before[l, ] + before[l, j] * before[j, ]) / (1 - loop) else 0
    }
    diag(g) <- 0
    g[, rejected] <- 0
  }
  rejected
}

by_graph <- function(j) {
  if (!rejected_at(1)[j]) return(1)
  log_range <- c(-745, 0)
  for (step in 1:50) log_range[1 + rejected_at(exp(mean(log_range)))[j]] <- mean(log_range)
  exp(log_range[2])
}

# `family$se` has the standard error of each arm against each other, with those against control on its diagonal.
by_dunnett <- function(j) {
  if (count == 1 || p[j] == 1 || p[j] == 0) return(p[j])
  se <- matrix(family$se, count)
  own <- diag(se)
  correlation <- (outer(own^2, own^2, "+") - se^2) / (2 * outer(own, own))
  correlation[is.na(correlation)] <- 0
  diag(correlation) <- 1
  df <- if (is.na(tests$df[j])) Inf else tests$df[j]
  limit <- rep(-qt(p[j] / 2, df), count)
  algorithm <- mvtnorm::GenzBretz(maxpts = 1e6, abseps = 1e-6)
  inside <- mvtnorm::pmvt(-limit, limit, df = if (is.finite(df)) round(df) else 0, corr = correlation, algorithm = algorithm, seed = 1)
  min(max(1 - inside, p[j]), count * p[j])
}

adjusted <- switch(
  family$method,
  fixed_sequence = cummax(p),
  holm = p.adjust(p, "holm"),
  hochberg = p.adjust(p, "hochberg"),
  graph = sapply(seq_len(count), by_graph),
  dunnett = sapply(seq_len(count), by_dunnett)
)
for (j in seq_len(count)) {
  statistics <- c(adjusted_p_value = adjusted[j], rejected = signif(adjusted[j], 10) <= family$alpha)
  put("family", "family", statistics, if (family$method == "dunnett") "mvtnorm" else "stats", at = j)
}
