# Writes model_matrices.csv: the columns that lme4 builds for each of a sample of generated formulas.
# Usage: Rscript model_matrices.R [formula count] [output file]
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
formula_count <- if (length(arguments) > 0) as.integer(arguments[1]) else 300
output_file <- if (length(arguments) > 1) arguments[2] else "model_matrices.csv"
set.seed(1)

rows <- expand.grid(a = c("p", "q"), b = c("r", "s", "t"), x = 1:3, id = factor(1:4), item = factor(1:2))
rows$w <- seq_len(nrow(rows)) %% 5
rows$y <- seq_len(nrow(rows)) %% 7

generate_terms <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) {
    leaves <- c("a", "b", "x", "w", "I(x > 1)", "factor(x - 1)", "abs(w > 2)", "0", "1", "-1")
    return(sample(leaves, 1, prob = c(4, 4, 4, 2, 1, 1, 1, 1, 1.5, 0.5)))
  }
  operator <- sample(c(" + ", " - ", ":", " * ", "/"), 1, prob = c(5, 3, 2, 1.5, 1))
  text <- paste0(generate_terms(depth - 1), operator, generate_terms(depth - 1))
  sprintf(sample(c("%s", "(%s)", "(%s)^2"), 1, prob = c(5, 4, 1)), text)
}

generate_formula <- function() {
  groupings <- c("id", "id/item", "id:item", "id + item", "id * item", "(id + item):a", "id/item/a")
  random_term <- sprintf(
    "(%s %s %s)", if (runif(1) < 0.5) "1" else generate_terms(sample(2, 1)),
    sample(c("|", "|", "||"), 1), sample(groupings, 1, prob = c(12, rep(1, 6)))
  )
  parts <- sample(c(replicate(sample(2, 1), generate_terms(sample(0:3, 1))), random_term))
  operators <- sample(c(" + ", " - ", ":"), length(parts) - 1, TRUE, prob = c(12, 2, 1))
  paste("y ~", paste0(parts, c(operators, ""), collapse = ""))
}

describe_model <- function(text) {
  control <- lmerControl(check.rankX = "ignore", check.nobs.vs.nRE = "ignore", check.scaleX = "ignore")
  model <- try(suppressWarnings(lFormula(as.formula(text), rows, control = control)), silent = TRUE)
  if (inherits(model, "try-error")) {
    return(data.frame(formula = text, fixed = "error", checksum = NA, random = NA))
  }
  groupings <- sapply(strsplit(names(model$reTrms$cnms), ":"), \(parts) paste(sort(parts), collapse = ":"))
  data.frame(
    formula = text,
    fixed = paste(colnames(model$X), collapse = ";"),
    checksum = sum(colSums(model$X) * seq_len(ncol(model$X))),
    random = paste(groupings, sapply(model$reTrms$cnms, paste, collapse = ","), sep = "|", collapse = ";")
  )
}

write.csv(do.call(rbind, lapply(replicate(formula_count, generate_formula()), describe_model)), output_file, row.names = FALSE)
