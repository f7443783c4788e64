# Bottom to top: a layer uses only layers that come before it.
dist_layer(base EXCEPT config PUBLIC fmt::fmt PRIVATE PkgConfig::xxhash)
dist_layer(base/config USES base PRIVATE tomlplusplus::tomlplusplus)

dist_layer(parallel/comm USES base PUBLIC Threads::Threads PRIVATE MPI::MPI_CXX)
dist_layer(parallel/collective USES comm PRIVATE PkgConfig::hwy)
dist_layer(parallel/layout USES collective)
dist_layer(parallel/preload SHARED USES collective PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
set_target_properties(dist_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(dist_preload PRIVATE
  LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/parallel/preload/exports.map)

dist_layer(formats USES collective config
  PRIVATE ZLIB::ZLIB PkgConfig::zip PkgConfig::utf8proc tsl::robin_map)

dist_layer(bench USES collective)

dist_layer(runner/record USES collective PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
dist_layer(runner/launch USES config record)
set_property(SOURCE runner/launch/mpirun.cpp PROPERTY
  COMPILE_DEFINITIONS DIST_BUILT_MPIEXEC="${MPIEXEC_EXECUTABLE}")
dist_layer(runner/run USES formats launch)
dist_stamp_version(dist_run)
dist_layer(runner/batch USES run)
dist_layer(runner/report USES formats bench record)

dist_layer(markov/model USES layout PRIVATE tsl::robin_map PkgConfig::hwy)
dist_layer(markov/logic USES model PUBLIC PkgConfig::gmp PRIVATE PkgConfig::mpfr)
dist_layer(markov/explore USES model)
dist_layer(markov/input/prism USES explore logic)
dist_layer(markov/input EXCEPT prism USES formats explore prism PRIVATE tsl::robin_map)
dist_layer(markov/graph USES model)
dist_layer(markov/transform USES graph PRIVATE tsl::robin_map)
dist_layer(markov/solve/linear USES graph PRIVATE Eigen3::Eigen PkgConfig::hwy)
dist_layer(markov/solve EXCEPT linear USES transform linear PRIVATE Eigen3::Eigen PkgConfig::hwy)
# Highway takes one file of a translation unit.
set_property(SOURCE markov/solve/bellman/expectation.cpp markov/solve/bellman/menu_values.cpp
  PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
dist_layer(markov/check USES solve logic)
dist_layer(markov/service NAME markov_service USES input check)

dist_layer(learn EXCEPT server service USES formats PRIVATE ZLIB::ZLIB tsl::robin_map)
# Joined with a loss's file, the list would instantiate the other losses without their definitions.
set_property(SOURCE learn/objectives/loss.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
dist_layer(learn/server USES learn PRIVATE PkgConfig::hwy)
dist_layer(learn/service NAME learn_service USES server record)

dist_layer(library USES markov_service learn_service PRIVATE MPI::MPI_CXX tsl::robin_map)
include(${PROJECT_SOURCE_DIR}/cmake/Library.cmake)
