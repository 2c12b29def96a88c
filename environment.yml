# QGIS for the tests, the demo and the benchmarks. tools/run adds requirements-dev.txt with pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - sqlite>=3.45  # the solver otherwise takes one too old for GDAL
  - pip
