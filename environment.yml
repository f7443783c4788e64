# Everything needed to build and test dist without root. See docs/install.md.
name: dist
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - openmpi  # or mpich; leave it out to use the cluster's own MPI
  - eigen
  - tomlplusplus
  - cli11
  - fmt
  - spdlog >=1.12  # older ones bring a second fmt
  - nlohmann_json
  - libhwy
  - gmp
  - mpfr
  - zlib
  - libzip
  - pcre2
  - libutf8proc
  - xxhash
  - tsl_robin_map
  # For the Python module.
  - python
  - pip
  - pybind11
  - scikit-build-core
  - numpy
  # For the tests only.
  - catch2
  - pytest
  - mpi4py
  - scipy
  - pandas
  - scikit-learn
variables:
  # `pip install .` then builds with the packages above, and needs no PyPI. pip reads 0 as "do not isolate".
  PIP_NO_BUILD_ISOLATION: "0"
