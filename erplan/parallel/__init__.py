"""Independent tasks, run here, in local processes or on a Dask cluster, with the same results."""

from erplan.parallel.tasks import cores, spread, threads

__all__ = ["cores", "spread", "threads"]
