"""Turn each `eta` of the saved files into ordinary parameters, and back: one module for each family."""

from basketry.motivations.published.expfam import dirichlet, gamma_v, mvn, normal_v, wishart

__all__ = ["dirichlet", "gamma_v", "mvn", "normal_v", "wishart"]
