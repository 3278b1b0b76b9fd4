"""LightGBM, as every cutter model is fitted."""

# The same rows and seed give the same trees.
REPEATABLE = {
    "objective": "binary",
    "deterministic": True,
    "force_row_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
