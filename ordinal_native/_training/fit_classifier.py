"""Fit the model of one score or the sequential one, and what a finished model learns last."""

from dataclasses import replace
from typing import NamedTuple, Self

from .._common.array_types import Record
from .._common.options import check_pairs, those_given
from .._inference.contributions import mean_shap_values
from .._lightgbm import model_text
from .._models.model import Model
from .._outcomes.target import Frequencies
from .._probabilities.decisions import KappaRule
from .config import BoostingConfig, FitKeywords
from .defaults import Kind
from .evaluation import BaselineCheck
from .fit_chain import fit_chain
from .fit_score import Trained, fit_score
from .plan import Plan
from .planning import plan_training
from .problem import Problem, Rows

# Some thousands of rows settle the two numbers of the kappa rule.
_CELLS_FOR_KAPPA, _FEWEST_SAMPLED_FOR_KAPPA = 200_000, 1000
_AVERAGED_ROWS = 500  # their mean SHAP value errs by about a twentieth of a typical one


class Fitted(NamedTuple):
    """What an estimator's training gives."""

    model: Model
    check: BaselineCheck | None  # None where no rows can judge the model
    attributes: Record  # fitted attributes that cannot be derived from the model

    @classmethod
    def of(cls, trained: Trained[Model], plan: Plan) -> Self:
        """Take the result of one plan, whose settings become ``params_``."""
        params = plan.chosen | {"refit": trained.was_refitted}
        return cls(trained.model, trained.check, {"params_": params})


def fit_one_score(
    config: BoostingConfig, problem: Problem, keywords: FitKeywords, kind: Kind = "one score"
) -> Fitted:
    """Train one score and its thresholds."""
    is_flexible = isinstance(config.thresholds, str) and config.thresholds == "flexible"
    check_pairs(
        those_given(
            thresholds_by=config.thresholds_by is not None,
            thresholds=not is_flexible,
            init_model=keywords.init_model,
        )
    )
    problem, plan = plan_training(config, problem, keywords, kind)
    return Fitted.of(fit_score(problem, plan), plan)


def fit_sequential(
    config: BoostingConfig, problem: Problem, keywords: FitKeywords, kind: Kind = "sequential"
) -> Fitted:
    """Train a stage for each level but the last."""
    problem, plan = plan_training(config, problem, keywords, kind)
    return Fitted.of(fit_chain(problem, plan.titled("Fitting the stages")), plan)


def with_kappa_rule(
    model: Model, rows: Rows, frequencies: Frequencies, threads: int | None
) -> Model:
    """Return the model with the rule that suits its probabilities for a sample of these rows."""
    cells_per_row = model.numbers_per_row + model.features.count
    rows = rows.sample(max(_CELLS_FOR_KAPPA // cells_per_row, _FEWEST_SAMPLED_FOR_KAPPA))
    proba = rows.batch(model, threads).proba()
    return replace(model, kappa=KappaRule.fit(proba, rows.target.weight, frequencies.totals))


def with_mean_shap(model: Model, rows: Rows, threads: int | None) -> Model:
    """Return the model with its `mean_shap`, from a sample of its training rows.

    A score's SHAP values are measured from the rows that trained it, which for a stage or an inner
    score are not all. Less their mean over all rows, every score's are measured from the same.
    """
    has_linear_leaves = (model_text.has_linear_leaves(score.trees.text) for score in model.scores)
    if len(model.scores) < 2 or any(has_linear_leaves):
        return model
    batch = rows.sample(_AVERAGED_ROWS).batch(model, threads)
    return replace(model, mean_shap=mean_shap_values(batch))
