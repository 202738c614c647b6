"""`auto` and `boosting`. `fit_additive`, `grow_forest` and `Blend` take plain arrays, for other uses too."""
