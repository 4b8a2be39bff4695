set.seed(1)
X <- data.frame(age = rnorm(400), site = sample(letters[1:3], 400, TRUE), weight = c(NA, rnorm(399)))
W <- rbinom(400, 1, 0.5)
Y <- 2 * W * (X$age > 0) + (X$site == "a") + rnorm(400)

test_that("a fit finds the modifier, and leaves the random state and the global environment alone", {
  before <- as.list(globalenv(), all.names = TRUE)
  fit <- deeprab(X, Y, W)
  expect_identical(as.list(globalenv(), all.names = TRUE), before)
  expect_gt(variable_importance(fit)["age", ], 0.8)
  expect_gt(cor(predict(fit)$predictions, X$age > 0), 0.8)
  expect_identical(predict(fit, X[3:1]), predict(fit, X))
})

test_that("a fit survives saveRDS and a new R process", {
  x <- unname(as.matrix(X[-2]))
  fit <- deeprab(x, Y, W, W.hat = 0.5, seed = 100)
  saveRDS(list(fit, x), path <- tempfile())
  code <- "library(erplan); path <- commandArgs(TRUE); saveRDS(do.call(predict, readRDS(path)), path)"
  system2(file.path(R.home("bin"), "Rscript"), shQuote(c("-e", code, path)), env = "R_TESTS=")
  expect_identical(readRDS(path), predict(fit, x))
})

test_that("what would change the estimand is refused", {
  expect_error(deeprab(X, Y, W, clusters = 1:400), "clusters", class = "erplan_refusal")
  expect_error(deeprab(X, Y, 2 * W - 1), "Code control 0", class = "erplan_refusal")
  expect_error(deeprab(X, Y, factor(W)), "no coding is guessed", class = "erplan_refusal")
})
