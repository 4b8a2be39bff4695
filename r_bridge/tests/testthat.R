library(testthat)
library(erplan)

test_check("erplan")
