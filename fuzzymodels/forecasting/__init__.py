"""This package forecasts a series with any estimator, and tests the forecasts. See docs/forecasting.md."""
