find_package(Catch2 REQUIRED)
# In a conda environment, its own pytest has the packages that the tests need.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH toolchain)
find_program(DIST_PYTEST pytest PATHS ${toolchain} NO_DEFAULT_PATH)
find_program(DIST_PYTEST NAMES pytest-3 pytest REQUIRED)

add_library(test_support STATIC support/main.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC Catch2::Catch2 Eigen3::Eigen)
# Optimising Catch2 and the assertions takes longer than it saves.
target_compile_options(test_support PUBLIC -O0)

# One Catch2 program for each layer that has a folder here.
add_custom_target(unit-tests)
get_property(layers GLOBAL PROPERTY DIST_LAYERS)
foreach(entry IN LISTS layers)
  string(REPLACE ":" ";" fields ${entry})
  list(GET fields 0 layer)
  list(GET fields 1 folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(test_${layer} ${sources})
    target_link_libraries(test_${layer} PRIVATE dist_${layer} test_support)
    add_dependencies(unit-tests test_${layer})
    add_test(NAME unit.${layer} COMMAND test_${layer})
    set_tests_properties(unit.${layer} PROPERTIES LABELS unit TIMEOUT 900)
  endif()
endforeach()

add_subdirectory(fuzz)

# One test for each pytest file. conftest.py exits 77 when all of a file's tests were skipped.
list(JOIN layers " " layer_table)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "test_(.*)\\.py" "\\1" name ${script})
  string(REPLACE "/" "." name ${name})
  add_test(NAME ${name} COMMAND ${DIST_PYTEST} -q ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "DIST_BUILD=${PROJECT_BINARY_DIR};DIST_LAYERS=${layer_table}")
endforeach()
