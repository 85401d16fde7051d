"""What flights and flows cost, when they were used, and what made an outlier one."""

from tmaflow.measures.tables import Measures, measure

__all__ = ["Measures", "measure"]
