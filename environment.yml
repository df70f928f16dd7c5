# From the checkout: conda env create -f environment.yml
name: ensemble-explorer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14
  - bokeh>=3.10.2
  - chardet>=7.9
  - dask-core>=2027.1
  - distributed>=2027.1
  - holoviews>=1.23.2
  - lazy-loader>=0.5
  - linkify-it-py<3
  - numba>=0.68.1
  - numpy>=2.5.5
  - pandas>=3.1.2
  - panel>=1.12
  - param>=2.6
  - platformdirs>=4.16
  - py-xgboost >=3.5.1 cpu*
  - pyarrow>=27
  - python-calamine>=0.12
  - pyyaml>=6.0.3
  - scikit-learn>=1.10
  - scipy>=1.18.1
  - threadpoolctl>=3.8
  - tqdm>=4.70.2
  - xlsxwriter>=3.3.8
  - pip
  - pip:
      # The project itself, and with it CleverCSV, which conda-forge lacks.
      - .
