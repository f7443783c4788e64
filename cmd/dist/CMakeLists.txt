add_executable(dist main.cpp parse.cpp)
target_link_libraries(dist PRIVATE dist_jobs CLI11::CLI11)
set_target_properties(dist PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
