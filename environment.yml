# The dependencies are listed in pyproject.toml.
name: conjugacy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - pip:
      - -e .[dev]
