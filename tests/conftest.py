import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel already
os.environ["MPLBACKEND"] = "Agg"

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
