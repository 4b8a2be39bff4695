# Ten trials of scenario II, each with a causal forest and 2,000 new patients.
n <- as.integer(commandArgs(TRUE))
for (replicate in 1:10) {
  X <- sqrt(0.4) * rnorm(n + 2000) + sqrt(1.6) * matrix(rnorm((n + 2000) * 10), ncol = 10)
  effect <- 0.85 * (X[, 1] + X[, 2]^2 + X[, 1] * X[, 2] - sqrt(0.5))
  W <- rbinom(n + 2000, 1, 0.5)
  Y <- rowSums(X[, 3:4] < 0.77) + W * effect + rnorm(n + 2000)
  forest <- grf::causal_forest(X[1:n, ], Y[1:n], W[1:n], W.hat = 0.5)
  predict(forest, X[-(1:n), ])
}
