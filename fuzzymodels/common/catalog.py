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
}
ALL = "all"  # This name stands for every one of them.
USUAL = tuple(MODELS)[:6]  # `compare` takes these without --models.
