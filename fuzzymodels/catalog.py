"""The estimators by the names that the command line and saved models use."""

MODELS = {
    "tanaka": "TanakaRegressor",
    "optimal-h": "OptimalHRegressor",
    "lee-tanaka": "LeeTanakaRegressor",
    "least-squares": "LeastSquaresRegressor",
    "least-absolute": "LeastAbsoluteRegressor",
    "tw": "TWRegressor",
}
