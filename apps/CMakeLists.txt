# First, so that Ninja takes the name of both files to mean this target.
add_executable(tessera launcher/main.cpp)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tessera_program ${sources})
set_target_properties(tessera_program PROPERTIES
  OUTPUT_NAME tessera RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
target_link_libraries(tessera_program PRIVATE tessera_core tessera_internals CLI11::CLI11)
# Its headers are enough, and spare the command a library.
target_include_directories(tessera_program SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_precompile_headers(tessera_program REUSE_FROM tessera_core)
add_dependencies(tessera tessera_program)
