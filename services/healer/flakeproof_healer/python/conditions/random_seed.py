"""The generators of random and NumPy, and the entropy behind uuid, secrets and default_rng."""

from flakeproof_healer.python.conditions import PythonCondition

SEED = PythonCondition(
    "the random seed",
    "random",
    range(1000),
    lambda value: f"with the random seed {value}",
    is_chance=True,
    late="""
    import os, random, sys
    random.seed(VALUE)
    entropy = random.Random(VALUE)
    os.urandom = random._urandom = lambda n: bytes(entropy.getrandbits(8) for _ in range(n))
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(VALUE)
    """,
)
RANDOMLY = PythonCondition(
    "pytest-randomly's seed",
    "random",
    range(1000),
    lambda value: f"with --randomly-seed={value}",
    is_chance=True,
    variables=lambda value: {"PYTEST_ADDOPTS": f"--randomly-seed={value}"},
)
IMPORT_SEED = PythonCondition(
    "the random seed of imports",
    "random",
    range(1000),
    lambda value: f"with the random seed {value} before any import",
    is_chance=True,
    early="""
    import importlib.util, random
    random.seed(VALUE)
    if importlib.util.find_spec("numpy"):
        importlib.import_module("numpy.random").seed(VALUE)
    """,
)
