# Each folder includes only those before it. tests/test_layers.py reads this list.
set(folders base parallel grid io operators networks factors solver sampler estimates problem
            synthetic calibration training run)

list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(FILTER sources EXCLUDE REGEX _avx)
endif()

# What the library's own code sees, and with it the command and the tests.
add_library(tessera_internals INTERFACE)
target_include_directories(tessera_internals INTERFACE . ../include)
target_link_libraries(tessera_internals INTERFACE
  LibTorch MPI::MPI_CXX PkgConfig::PETSc HDF5::HDF5 hdf5::hdf5_hl HighFive::Include PkgConfig::CFITSIO GDAL::GDAL
  PkgConfig::Deflate fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(tessera_internals INTERFACE TESSERA_VERSION="${PROJECT_VERSION}")
# The same for all, so that they can share one precompiled header.
target_compile_options(tessera_internals INTERFACE 
  "$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-fopenmp-simd;-fno-math-errno;-fno-trapping-math>")

add_library(tessera_core SHARED ${sources})
add_library(Tessera::tessera ALIAS tessera_core)
set_target_properties(tessera_core PROPERTIES OUTPUT_NAME tessera EXPORT_NAME tessera DEFINE_SYMBOL "")
target_include_directories(tessera_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
# One unit for each folder, so that files' local names need only differ within it.
set_target_properties(tessera_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
target_compile_features(tessera_core PUBLIC cxx_std_20)
target_link_libraries(tessera_core PUBLIC MPI::MPI_CXX PRIVATE tessera_internals)
target_precompile_headers(tessera_core PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:<ATen/ATen.h$<ANGLE-R>;<nlohmann/json.hpp$<ANGLE-R>;<fmt/ranges.h$<ANGLE-R>>")

set(vector_noise grid/philox_avx2.cpp grid/philox_avx512.cpp)
set_source_files_properties(
  grid/philox.cpp ${vector_noise} operators/batched_fft.cpp operators/spectrum.cpp networks/winograd_lines.cpp
  PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
# Their chains of arithmetic are long, and GCC interleaves them only if asked.
set_property(SOURCE ${vector_noise} operators/batched_fft.cpp APPEND PROPERTY COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-fschedule-insns> $<$<CXX_COMPILER_ID:GNU>:-fsched-pressure>)
set_property(SOURCE ${vector_noise} APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
set_property(SOURCE grid/philox_avx512.cpp APPEND PROPERTY COMPILE_OPTIONS
  -mavx512f -mprefer-vector-width=512)
if(TESSERA_CUDA)
  add_library(tessera_cuda OBJECT grid/philox.cu)
  set_target_properties(tessera_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(tessera_cuda PRIVATE .)
  target_link_libraries(tessera_core PRIVATE tessera_cuda)
endif()

set(models ${PROJECT_SOURCE_DIR}/models)
file(GLOB model_files ${models}/*.safetensors)
set_source_files_properties(networks/builtin_files.cpp PROPERTIES
  COMPILE_DEFINITIONS MODELS="${models}" SKIP_PRECOMPILE_HEADERS ON
  OBJECT_DEPENDS "${model_files}")
