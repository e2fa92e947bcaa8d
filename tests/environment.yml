# Independent readers and peers, for cross-checks and benchmarks. Tessera itself needs no Python.
name: tessera-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu_mkl_*
  - deepinv=0.4.1
  - diffusers=0.35.2
  - safetensors
  - scikit-image=0.26
  - matplotlib-base
  - astropy-base=8
  - rasterio=1.5
  - tifffile
  - h5py=3.16
  - h5netcdf
  - arviz=1.3
  - pytest
  - ruff=0.16
  - mypy=1.20
