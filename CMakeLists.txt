cmake_minimum_required(VERSION 3.25)
project(dist VERSION 0.1.0 DESCRIPTION "Distributed numerical jobs from a TOML file" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
# g++ 12 reports false overlaps inside std::string's operator+ (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

# The layers also go into shared objects. Every target gets the same flags, as they share one
# precompiled header.
add_compile_options(-fPIC -fvisibility=hidden)

option(BUILD_TESTING "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Precompiled.cmake)
include(cmake/Layer.cmake)
include(cmake/Version.cmake)

add_subdirectory(lib)
add_subdirectory(cmd/dist)
add_subdirectory(experiments/peers)
add_subdirectory(experiments/simulation)
include(cmake/Install.cmake)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
