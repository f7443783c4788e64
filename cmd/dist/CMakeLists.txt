dist_layer(jobs USES markov_service learn_service run bench PRIVATE PkgConfig::pcre2)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE library_from_binary)
set_property(SOURCE jobs/exec/options.cpp PROPERTY
  COMPILE_DEFINITIONS DIST_LIBRARY_FROM_BINARY="${library_from_binary}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(dist ${sources})
target_link_libraries(dist PRIVATE dist_jobs dist_batch dist_report CLI11::CLI11 PkgConfig::hwy)
set_target_properties(dist PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
dist_use_precompiled(dist)
dist_optimise_lightly(dist dist_config dist_launch dist_report dist_run dist_batch)
