"""The names by which a model can be asked for."""

from forecast.models.published import PUBLISHED

AUTO, BASE_RATE, STACKING = "auto", "base-rate", "stacking"
MODELS = (
    AUTO,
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
    *PUBLISHED,
)
