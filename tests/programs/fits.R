# Linear models as people fit them. The output is the same with R's own QR.
set.seed(1)
x <- matrix(rnorm(600 * 70), 600)
data <- data.frame(x, group = gl(3, 200), y = rnorm(600), count = rpois(600, 3))
show <- function(...) cat(sprintf("%.7e", sapply(list(...), function(v) sum(seq_along(v) * v, na.rm = TRUE))), "\n")
for (formula in c(y ~ . - count, y ~ . - count + I(X1 + X2))) {
  fit <- lm(formula, data)
  show(coef(fit), residuals(fit), effects(fit), fit$rank, fit$qr$qr, fit$qr$qraux, fit$qr$pivot)
  show(coef(summary(fit)), suppressWarnings(predict(fit, data[1:9, ], se.fit = TRUE)$se.fit), anova(fit)$"F value")
  show(hatvalues(fit), qr.qy(fit$qr, data$y))
}
for (formula in c(count ~ . - y, count ~ . - y + I(2 * X3))) {
  fit <- glm(formula, poisson, data)
  show(coef(fit), deviance(fit), coef(summary(fit)))
}
show(coef(lm(cbind(y, count) ~ ., data)))
for (a in list(x, x[1:70, ], upper.tri(diag(70), TRUE) * x[1:70, ] + 9 * diag(70))) {
  factors <- qr(a)
  show(factors$qr, factors$qraux, qr.Q(factors), qr.R(factors), qr.coef(factors, a[, 1] + 1))
}
