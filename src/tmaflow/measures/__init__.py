"""What flights and flows cost, when they were used, and what made an outlier one."""

from tmaflow.measures.rows import Rows, measure_tracks
from tmaflow.measures.tables import Measures, summarise

__all__ = ["Measures", "Rows", "measure_tracks", "summarise"]
