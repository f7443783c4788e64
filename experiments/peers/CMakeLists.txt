# Built by the benchmarks that use them.
add_executable(eigen-vi EXCLUDE_FROM_ALL eigen_vi.cpp)
target_link_libraries(eigen-vi PRIVATE dist_input Eigen3::Eigen)
set_target_properties(eigen-vi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
