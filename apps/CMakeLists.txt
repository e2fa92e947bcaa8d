file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tessera ${sources})
target_link_libraries(tessera PRIVATE tessera_core tessera_internals CLI11::CLI11)
target_precompile_headers(tessera REUSE_FROM tessera_core)
