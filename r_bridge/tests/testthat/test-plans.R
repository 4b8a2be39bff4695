test_that("an effect is lm's, and as.data.frame is results.csv", {
  results <- run_quietly(effect_plan(covariates = "dose"), data = list(trial = ToothGrowth))
  row <- subset(generics::tidy(results), method == "adjusted" & term == "difference")
  expected <- coef(summary(lm(len ~ I(supp == "OJ") + dose, ToothGrowth)))[2, ]
  expect_equal(c(row$estimate, row$std.error, row$p.value), unname(expected[c(1, 2, 4)]))
  types <- c(rep("character", 8), "numeric", "character", "numeric")
  expect_equal(as.data.frame(results), read.csv(file.path(results$folder, "results.csv"), colClasses = types, na.strings = ""))
  expect_output(print(summary(results)), "OJ against VC")
  expect_match(readLines(file.path(results$folder, "manifest.json")), '"kind": "memory"', all = FALSE)
})

test_that("a data frame and the same data in a file give the same results", {
  trial <- transform(ToothGrowth,
    supp = factor(supp, c("VC", "OJ")), size = ordered(rep(c("\u2265 2", "gro\u00df", NA), 20)), wet = c(TRUE, FALSE, NA, TRUE),
    n = c(1L, NA, 3L, 7L, 2L)
  )
  plan <- effect_plan(covariates = c("size", "wet", "n"), missing_covariates = "impute")
  in_memory <- as.data.frame(run_quietly(plan, data = list(trial = tibble::as_tibble(trial))))
  plan$data$trial$path <- tempfile(fileext = ".rds")
  saveRDS(trial, plan$data$trial$path)
  expect_identical(as.data.frame(run_quietly(plan)), in_memory)
  plan$data$trial$path <- tempfile(fileext = ".csv")
  write.csv(trial, plan$data$trial$path, fileEncoding = "UTF-8")
  expect_identical(as.data.frame(run_quietly(plan)), in_memory)
})

test_that("a refusal is a classed condition without a traceback, and a warning is an R warning", {
  error <- expect_error(check_plan(effect_plan(control = "vc"), list(trial = ToothGrowth)), class = "erplan_refusal")
  expect_identical(conditionMessage(error), "analyses.growth.control: No patient here is in the arm 'vc'. Did you mean 'VC'?")
  constant <- list(trial = transform(ToothGrowth, one = 1))
  expect_warning(run_quietly(effect_plan(covariates = "one"), data = constant), "same for all", class = "erplan_warning")
  expect_error(run_quietly(effect_plan(), data = ToothGrowth), "list of data frames", class = "erplan_refusal")
})

test_that("results plot, and render in R Markdown", {
  results <- run_quietly(effect_plan(treatment = "dose", control = 0.5), data = list(trial = ToothGrowth))
  source <- tempfile(fileext = ".Rmd")
  writeLines(c("---", "title: Teeth", "---", "```{r}", "results", "plot(results)", "```"), source)
  page <- paste(readLines(rmarkdown::render(source, quiet = TRUE)), collapse = " ")
  expect_match(page, "<li>len, 1 against 0.5")
  expect_match(page, "<img")
})
