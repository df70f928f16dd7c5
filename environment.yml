# From the checkout: conda env create -f environment.yml
name: ensemble-explorer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14,<3.15
  - pip
  - pip:
      # conda-forge lags behind the releases that pyproject.toml requires, and lacks CleverCSV.
      - .
