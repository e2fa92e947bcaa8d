find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE tessera_core tessera_internals GTest::gtest)
target_precompile_headers(unit_tests REUSE_FROM tessera_core)

add_test(NAME unit COMMAND unit_tests)
foreach(ranks 2 3 4 6)
  add_test(NAME unit_on_${ranks}_ranks COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
           $<TARGET_FILE:unit_tests> --gtest_filter=Parallel*)
  set_tests_properties(unit_on_${ranks}_ranks PROPERTIES TIMEOUT 120)
endforeach()

# The command, checked against other people's libraries.
if(DEFINED ENV{TESSERA_PYTHON})
  set(TESSERA_PYTHON $ENV{TESSERA_PYTHON} CACHE FILEPATH "A Python with tests/environment.yml" FORCE)
endif()
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND "${TESSERA_PYTHON}" -m pytest -q ${script} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    DISABLED $<NOT:$<BOOL:${TESSERA_PYTHON}>> TIMEOUT 2400)
endforeach()
set_tests_properties(test_setup PROPERTIES TIMEOUT 7200)
# The longest start first, so that no core waits for one at the end.
set_tests_properties(test_science test_ranks test_intervals test_priors PROPERTIES COST 1000)

# Built here only so that it is compiled and linted; fuzz/run.sh links it.
add_library(fuzz_target OBJECT fuzz/parsers.cpp)
target_link_libraries(fuzz_target PRIVATE tessera_internals)
target_precompile_headers(fuzz_target REUSE_FROM tessera_core)

# With a real CUDA backend there is no room for this one.
if(NOT TORCH_CUDA)
  add_library(simulated_gpu MODULE simulated_gpu/device.cpp simulated_gpu/kernels.cpp)
  target_link_libraries(simulated_gpu PRIVATE tessera_core tessera_internals)
  target_precompile_headers(simulated_gpu REUSE_FROM tessera_core)
  set_target_properties(simulated_gpu PROPERTIES
    DEFINE_SYMBOL "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
