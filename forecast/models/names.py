"""The names by which a model can be asked for."""

AUTO, BASE_RATE, STACKING = "auto", "base-rate", "stacking"
LEARNED = (
    "logistic-knn",
    "knn",
    "lasso",
    "ridge",
    "small-models",
    "smooth",
    "random-forest",
    "svm",
    STACKING,
    BASE_RATE,
)
