"""A regression with several scales: groups' sds and correlations, or unknown prior sds.

The model is y = Xβ + Zb + ε. The *terms* β stand outside the formula's brackets, the *effects* b
belong to the levels of the grouping factors, and θ is the unknown sds and correlations.

Write each level's effects as b = Λu, where ΛΛᵀ is their covariance over σ², so that u ~ N(0, σ²I).
Given θ, the posterior is then that of one least-squares problem, with the priors as extra rows
(Bates, Mächler, Bolker and Walker 2015, "Fitting linear mixed-effects models using lme4"):

    [ ZΛ  X ] [ u ]     [ y ]
    [ I   0 ] [ β ]  ≈  [ 0 ]

Its triangular factor gives the mean, the variances, draws and p(y | θ). No row has two levels of
one factor, so the largest factor is eliminated level by level, and so are factors that it is
*nested* in. Only the other, *crossed* factors and the terms share a *dense* matrix.

The files, in the order of the work:

    once        layout        which factors are nested, and which are crossed
                reduction     a QR factorisation of [Z X y], after which the rows are not needed
                tails         which moments exist, and `propriety`: whether the posterior does
    at each θ   coordinates   from θ to Λ and σ, and θ's prior; `centred` has others, for years
                elimination   the effects integrated out; `sums` and `interpolation` are shortcuts
                terms         the terms under their prior
                solver        runs those steps, and gives `gaussians`: w given θ
                combinations  the mean and the variance of any a·w given θ
    over θ      fitting       what the integrator needs; start reading here
                conditional   the `Conditional`, with its `quantities` and `leave_one_out`

`blocks` and `sparse` hold the helpers for small and for sparse matrices.
"""

from .fitting import solve

__all__ = ["solve"]
