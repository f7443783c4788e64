# libdist.so and the Python module. Both hold all of the layer `library`, and so need no other file
# of this project at run time.
set(public_headers ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_include_directories(dist_library PUBLIC ${public_headers})
# The services' tables of keys name the members of the public options.
target_include_directories(dist_markov_service PUBLIC ${public_headers})
target_include_directories(dist_learn_service PUBLIC ${public_headers})
target_include_directories(dist_learn PRIVATE ${public_headers})  # for dist::Frame

file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/shared.cpp CONTENT "")
add_library(dist_shared SHARED ${CMAKE_CURRENT_BINARY_DIR}/shared.cpp)
target_link_libraries(dist_shared
  PUBLIC MPI::MPI_CXX PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,dist_library>)
target_link_options(dist_shared PRIVATE LINKER:--as-needed,--no-undefined)
target_compile_features(dist_shared PUBLIC cxx_std_20)
set_target_properties(dist_shared PROPERTIES OUTPUT_NAME dist EXPORT_NAME dist
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dist)
write_basic_package_version_file(distConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS dist_shared EXPORT distTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${public_headers}/dist TYPE INCLUDE)
install(EXPORT distTargets NAMESPACE dist:: DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/distConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/distConfigVersion.cmake DESTINATION ${package_dir})

option(DIST_PYTHON "Build the Python module, as the tests do" OFF)
if(NOT DIST_PYTHON AND NOT BUILD_TESTING)
  return()
endif()

# The Python beside the compiler is the system's, or that of the conda environment.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH toolchain)
find_program(Python_EXECUTABLE python3 HINTS ${toolchain} REQUIRED)
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS python/*.cpp)
python_add_library(pydist_core MODULE WITH_SOABI ${sources})
target_link_libraries(pydist_core PRIVATE pybind11::headers dist_library MPI::MPI_CXX)
target_link_options(pydist_core PRIVATE LINKER:--as-needed,--exclude-libs=ALL)
target_compile_definitions(pydist_core PRIVATE PYDIST_VERSION="${PROJECT_VERSION}")
# The bindings hold no loop that matters, and optimising them fully doubles their build.
target_compile_options(pydist_core PRIVATE -O1)
set(package_copy ${PROJECT_BINARY_DIR}/python/pydist)
set_target_properties(pydist_core PROPERTIES OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package_copy} INSTALL_RPATH_USE_LINK_PATH ON)
set_property(GLOBAL APPEND PROPERTY DIST_LAYERS "python:python:library")

set(package_source ${CMAKE_CURRENT_SOURCE_DIR}/python/pydist)
add_custom_target(pydist ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${package_source} ${package_copy} DEPENDS pydist_core)
install(TARGETS pydist_core DESTINATION pydist COMPONENT python EXCLUDE_FROM_ALL)
