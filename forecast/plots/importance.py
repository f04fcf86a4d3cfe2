"""Which features tell the classes apart."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from forecast.models.classifiers import classifier
from forecast.plots.measurements import side_by_side
from forecast.plots.study import Study


def telling_features(study: Study) -> pd.DataFrame:
    """Every feature of every flight, the most important first.

    ``importance`` is a random forest's mean decrease in impurity, which sums to 1.
    ``first_component`` is the correlation with the first principal component.
    """
    seen, rows = study.measurements, list(study.comparisons.values())[-1].plots
    table = side_by_side(seen.values, tuple(range(len(seen.flights))))[rows]
    table = scale(SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(table))
    forest = classifier("rf", class_weight="balanced", min_samples_leaf=2)["model"]
    with np.errstate(invalid="ignore"):
        first = scale(PCA(1, random_state=0).fit_transform(table)[:, 0])
    features = {
        "feature": seen.features.names * len(seen.flights),
        "flight": np.repeat(seen.flights, len(seen.features.names)),
        "texture": np.tile(seen.features.is_texture, len(seen.flights)),
        "importance": forest.fit(table, study.y[rows]).feature_importances_,
        "first_component": first @ table / len(table),
    }
    return pd.DataFrame(features).sort_values("importance", ascending=False, kind="stable")
