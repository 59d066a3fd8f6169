"""Bias, variance and correlated columns. The real file is riboflavin.csv.gz."""

import numpy as np
import pandas as pd
from study import panels, run

import fastreg as fr

GROUP_SIZE = 5


def generate(n=70):
    """y follows three hidden factors. Each is measured by five near-copies, among 135 columns of noise."""
    rng = np.random.default_rng(0)
    factors = dict(zip("abc", rng.normal(size=(3, n)), strict=True))
    columns = {
        f"{name}{copy + 1}": factor + rng.normal(0, 0.03, n)
        for name, factor in factors.items()
        for copy in range(GROUP_SIZE)
    }
    columns |= {f"noise{number + 1}": rng.normal(size=n) for number in range(135)}
    y = 3 * factors["a"] - 2 * factors["b"] + factors["c"] + rng.normal(0, 2, n)
    return pd.DataFrame(columns | {"y": y})


def study(table):
    X, y = table.drop(columns="y"), table["y"]
    lasso = fr.LassoCV().fit(X, y)
    yield "bias_variance_errors", errors_along_the_path(lasso, X, y)
    yield "bias_variance_groups", correlated_columns(lasso, X, y)


def errors_along_the_path(lasso, X, y):
    path, results = lasso.path_, lasso.cv_results_
    results["training"] = np.mean((path.predict(X) - y.to_numpy()[:, None]) ** 2, axis=0)
    points = results.loc[[0, results["mse"].idxmin(), len(results) - 1]]
    print(f"{'':<10}{'alpha':>10}{'terms':>7}{'training':>10}{'validation':>12}")
    for name, point in zip(["strongest", "best", "weakest"], points.itertuples(), strict=True):
        print(f"{name:<10}{point.alpha:>10.4f}{point.nonzero:>7.0f}{point.training:>10.3f}{point.mse:>12.3f}")

    figure, (left, right) = panels(2)
    lasso.plot("cv", left)
    left.plot(path.alphas, results["training"], color="#c8482f", label="training error")
    left.set_ylabel("Mean squared error")
    left.legend(fontsize=9, edgecolor="none")
    lasso.plot("path", right)
    return figure


def correlated_columns(lasso, X, y):
    # The group is the lasso's strongest column and its nearest neighbours.
    leader = (lasso.coefficients[X.columns] * X.std()).abs().idxmax()
    group = X.corrwith(X[leader]).nlargest(GROUP_SIZE).rename("correlation").to_frame()
    net = fr.ElasticNetCV(l1_ratio=0.2).fit(X, y)
    models = {"lasso": lasso, "elastic net": net}
    for name, model in models.items():
        group[name] = model.coefficients[group.index]
    print(f"\nCoefficients of {leader} and its neighbours\n{group.round(3)}\n")

    figure, axes = panels(2, sharey=True)
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        print(f"The {name} keeps {np.count_nonzero(group[name])} of the {GROUP_SIZE}.")
        ax.plot(model.path_.alphas, model.path_.to_frame()[group.index], label=group.index)
        ax.axvline(model.alpha_, color="black", linestyle="--", linewidth=1)
        ax.set(xscale="log", xlabel="alpha", ylabel="Coefficient", title=name.capitalize())
        ax.invert_xaxis()
        ax.spines[["top", "right"]].set_visible(False)
    axes[1].legend(frameon=False)
    return figure


if __name__ == "__main__":
    run(study, generate, __doc__, index_col=0)
