# Bottom to top: a layer uses only layers that come before it.
dist_layer(core PUBLIC fmt::fmt PRIVATE PkgConfig::xxhash)

dist_layer(comm USES core PUBLIC Threads::Threads PRIVATE MPI::MPI_CXX)
dist_layer(collective USES core comm PRIVATE PkgConfig::hwy)

dist_layer(mdp USES core)
dist_layer(learn USES core PRIVATE tsl::robin_map)
# Joined with a loss's file, the list would instantiate the other losses without their definitions.
set_property(SOURCE learn/loss.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

dist_layer(explore USES core comm collective mdp)
dist_layer(prism USES core mdp explore PUBLIC PkgConfig::gmp PRIVATE PkgConfig::mpfr)

dist_layer(formats USES core comm collective mdp learn explore prism
  PRIVATE ZLIB::ZLIB PkgConfig::zip PkgConfig::utf8proc tsl::robin_map)

dist_layer(graph USES core comm collective mdp)
dist_layer(linear USES core comm collective mdp graph PRIVATE Eigen3::Eigen PkgConfig::hwy)
dist_layer(vi USES core comm collective mdp graph linear PRIVATE Eigen3::Eigen)
dist_layer(check USES core comm collective mdp explore prism graph linear vi)
dist_layer(analysis USES core comm collective mdp graph linear vi check)
dist_layer(ps USES core comm collective learn)
dist_layer(bench USES core comm collective)

dist_layer(config USES core PRIVATE tomlplusplus::tomlplusplus)
dist_layer(record USES core comm collective PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)

dist_layer(problem USES core comm collective mdp learn formats prism vi analysis ps config record)

dist_layer(library
  USES core comm collective mdp learn explore formats vi analysis ps config record problem
  PRIVATE MPI::MPI_CXX tsl::robin_map)
include(${PROJECT_SOURCE_DIR}/cmake/Library.cmake)

dist_layer(launch USES core comm config record)
set_property(SOURCE launch/mpirun.cpp PROPERTY
  COMPILE_DEFINITIONS DIST_BUILT_MPIEXEC="${MPIEXEC_EXECUTABLE}")

dist_layer(report USES core formats bench record)

dist_layer(run USES core comm collective formats config record launch)
dist_stamp_version(dist_run)

dist_layer(batch USES core comm config record launch run)

dist_layer(jobs USES core comm collective mdp learn formats explore prism vi check analysis ps
  bench config problem record library launch run
  PRIVATE PkgConfig::pcre2)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE library_from_binary)
set_property(SOURCE jobs/exec/options.cpp PROPERTY
  COMPILE_DEFINITIONS DIST_LIBRARY_FROM_BINARY="${library_from_binary}")

dist_layer(preload SHARED USES core comm collective PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
set_target_properties(dist_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(dist_preload PRIVATE
  LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map)
