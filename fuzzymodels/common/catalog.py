"""This module lists the estimators by the names that the command line and saved models use."""

MODELS = {
    "tanaka": "TanakaRegressor",
    "optimal-h": "OptimalHRegressor",
    "lee-tanaka": "LeeTanakaRegressor",
    "least-squares": "LeastSquaresRegressor",
    "least-absolute": "LeastAbsoluteRegressor",
    "tw": "TWRegressor",
    "quadratic-tanaka": "QuadraticTanakaRegressor",
    "savic-pedrycz": "SavicPedryczRegressor",
    "chang-lee": "ChangLeeRegressor",
    "peters": "PetersRegressor",
    "sakawa-yano": "SakawaYanoRegressor",
    "hojati": "HojatiRegressor",
    "chen-hsueh": "ChenHsuehRegressor",
    "kao-chyu": "KaoChyuRegressor",
    "vertex": "VertexRegressor",
    "center-range": "CenterRangeRegressor",
    "coppi": "CoppiRegressor",
    "ferraro": "FerraroRegressor",
    "boscovich": "BoscovichRegressor",
    "quantile": "QuantileRegressor",
    "support-vector": "SupportVectorRegressor",
    "tw-band": "TWBandRegressor",
}
# Each of these holds another estimator. "robust:tw" names both, and "robust" alone holds the one listed here.
WRAPPERS = {
    "robust": ("RobustRegressor", "least-squares"),
    "link": ("LinkRegressor", "least-squares"),
    "learner": ("LearnerRegressor", "RandomForestRegressor"),
}
SLOW = ("support-vector", "tw-band")  # Their time grows steeply with the rows, so they are compared only by name.
ALL = "all"  # This name stands for the methods in IN_ALL.
IN_ALL = tuple(name for name in MODELS if name not in SLOW)
USUAL = tuple(MODELS)[:6]  # `compare` takes these without --models.
