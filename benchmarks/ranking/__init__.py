"""Fits the weights in classifiers/ranking.toml, and scores them on projects and sets that the fit left out."""
