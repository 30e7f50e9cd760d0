"""This module has the wrapper that fits a band at its most credible level."""

from typing import Any, Self

from fuzzymodels.common.errors import InputError, SolveError
from fuzzymodels.common.tables import Remark
from fuzzymodels.core.bases import BandRegressor
from fuzzymodels.core.estimator import Details, Estimates, Limits, ModelSettings
from fuzzymodels.core.overridden_build import through_override, waiting_model
from fuzzymodels.core.wrapper import Wrapper
from fuzzymodels.declaration.model import is_pure
from fuzzymodels.search.credible_level import Level, best_level, level_in, level_model, with_band
from fuzzymodels.search.levels import Levels

HIGHEST_H = 1 - 1e-6  # stands for h < 1
_PASSED_ON = ("fit_intercept", "formula", "parameters", "solver")  # even to a band that was made without them


class LevelChoice(Wrapper, ModelSettings):
    """A subclass supplies the `band`, and with `formulate` the model in h for where the scaling law holds."""

    takes_fuzzy_inputs = True  # a band that does not will refuse them itself

    def band(self, h: float = 0.0) -> BandRegressor:
        raise NotImplementedError

    def formulate(self, m: Any) -> None:
        raise NotImplementedError

    def model_settings(self) -> dict[str, Any]:
        """Return the parameters that every declared model takes, for `band` to pass on."""
        return {name: getattr(self, name) for name in ModelSettings._get_param_names()}

    def inner(self, h: float = 0.0) -> BandRegressor:
        band = self.band(h)
        if self.formula is None and band.formula is not None:
            raise InputError(f"Give the formula and its parameters to {type(self).__name__}, which passes them on.")
        for name in _PASSED_ON:
            setattr(band, name, getattr(self, name))
        band.h = h
        return band

    def final_fit(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, ...]:
        return self.inner(self._best(self.fits_by_level(X, y, sample_weight)).h), X, y, sample_weight

    def fits_by_level(self, X: Any, y: Any, sample_weight: Any = None) -> Levels:
        self.check_parameters()
        return self.inner().fits_by_level(X, y, sample_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The band at the best level is known once that level is, so there is no further solve."""
        levels = self.fits_by_level(X, y, sample_weight)
        return self._take(levels, self._best(levels))

    def fit_from(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> Self:
        levels = self.fits_by_level(X, y, sample_weight)
        return self._take(levels, level_in(levels, model))

    def build(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the QP, with the usual components as expressions in h. Without a QP, return the best band's model."""
        if (model := waiting_model(self)) is not None:
            return model
        levels = self.fits_by_level(X, y, sample_weight)
        try:
            if levels.follow_scaling_law:
                return with_band(level_model(levels, self.formulate), levels)
            h = levels.most_credible()
        except SolveError:  # a band that does not solve is still worth having
            h = 0.0
        return self.inner(h).build(*levels.sample.given)

    def details(self) -> Details:
        lines: dict[str, str] = {"h": Remark(self.h_, default=".4f")}
        if self.z0_ is not None and self.p0_ is not None:
            lines["at h = 0"] = Remark("z0 = ", self.z0_, ", p0 = ", self.p0_)
            lines["spreads at h = 0"] = Remark.listing((self.coefficients_.array.spread * (1 - self.h_)).tolist())
        return lines, {}

    def estimates(self) -> Estimates:
        return super().estimates() | {("h", "optimum"): self.h_}

    def estimate_bounds(self) -> Limits:
        return super().estimate_bounds() | {("h", "optimum"): (0.0, HIGHEST_H)}

    def _best(self, levels: Levels) -> Level:
        overrides_build = type(self).build is not LevelChoice.build

        def model_for(levels: Levels) -> Any:
            m = level_model(levels, self.formulate)
            return through_override(self, levels.sample.given, lambda: with_band(m, levels)) if overrides_build else m

        return best_level(levels, model_for, is_changed=overrides_build or not is_pure(type(self).formulate))

    def _take(self, levels: Levels, level: Level) -> Self:
        self.forget_fit()
        self.estimator_ = band = self.inner(level.h).take_fit(levels.fit(level.h), levels.solvers)
        self.result_, self.objective_ = level.result, level.result.objective
        self.result_.stages, self.result_.seconds = band.result_.stages, band.result_.seconds
        self.credibility_, self.z0_, self.p0_, self.band_duals_ = (
            self.objective_,
            level.z0,
            level.p0,
            band.result_.duals,
        )
        return self
