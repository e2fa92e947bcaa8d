# rattler-build build --recipe packaging --output-dir /tmp/packages
package:
  name: tessera
  version: 0.12.0

source:
  path: ..

build:
  script:
    - cmake -G Ninja -B built $CMAKE_ARGS -DTESSERA_TESTS=OFF -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
    - cmake --build built --parallel $CPU_COUNT --target install

requirements:
  build:
    - gxx_linux-64 15.*
    - cmake 4.*
    - ninja
    - pkg-config
  host:
    - openmpi 5.0.*
    - petsc 3.26.* real_*
    - libtorch 2.14.* cpu_mkl_*
    - hdf5 2.2.* mpi_openmpi_*
    - cfitsio 4.6.*
    - libgdal-core 3.13.*
    - cli11 2.*
    - tomlplusplus 3.*
    - highfive 3.*
    - nlohmann_json 3.*
    - fmt 12.*
    - libdeflate

tests:
  - script:
      - tessera simulate --size 64x64 --psf gaussian:1 --noise 0.02 -o blurred.h5
      - tessera restore blurred.h5 --psf gaussian:1 --draws 2 -o restored.h5

about:
  summary: Restores huge images, and says how sure it is of every pixel
  license: BSD-3-Clause
  license_file: LICENSE
