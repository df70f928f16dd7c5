# From the checkout: conda env create -f environment.yml
name: ensemble-explorer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - bokeh>=3.9
  - chardet>=7.4
  - dask-core>=2025.1
  - distributed>=2025.1
  - holoviews>=1.23
  - linkify-it-py<3
  - numba>=0.61
  - numpy>=2
  - pandas>=2.2
  - panel>=1.9.4
  - param>=2.4
  - py-xgboost >=3.1 cpu*
  - pyarrow>=17
  - python-calamine>=0.4
  - scipy>=1.13
  - tqdm>=4.66
  - pip
  - pip:
      # The project itself, and with it CleverCSV, which conda-forge lacks.
      - .
