# dist as a module for SimGrid's smpirun, built by `./dev simulate`. It links the objects of the real
# program. Only the comm layer is compiled again, against SimGrid's mpi.h.
find_path(SMPI_INCLUDE_DIR smpi_main.h PATH_SUFFIXES smpi)
find_library(SIMGRID_LIBRARY simgrid)
if(NOT SMPI_INCLUDE_DIR OR NOT SIMGRID_LIBRARY)
  return()
endif()

file(GLOB_RECURSE comm_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/parallel/comm/*.cpp)
add_library(simulated_comm OBJECT EXCLUDE_FROM_ALL ${comm_sources})
add_library(simulated_host OBJECT EXCLUDE_FROM_ALL simulated_host.cpp)
foreach(part simulated_comm simulated_host)
  target_include_directories(${part} SYSTEM BEFORE PRIVATE ${SMPI_INCLUDE_DIR})
  target_compile_options(${part} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/missing_mpi.hpp)
  target_link_libraries(${part} PRIVATE dist_base)
endforeach()
# clang-tidy sees these sources in the real program. Here it would object to names in SimGrid's headers.
set_target_properties(simulated_comm PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(dist-simulated MODULE EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:simulated_comm> $<TARGET_OBJECTS:simulated_host> $<TARGET_OBJECTS:dist>)
target_link_libraries(dist-simulated PRIVATE ${SIMGRID_LIBRARY} $<TARGET_PROPERTY:dist,LINK_LIBRARIES>)
target_link_options(dist-simulated PRIVATE
  LINKER:--as-needed,--wrap=MPI_Test,--wrap=MPI_Iprobe,--wrap=MPI_Get_elements_x,--wrap=getenv
  LINKER:--wrap=_ZNSt6chrono3_V212steady_clock3nowEv)
set_target_properties(dist-simulated PROPERTIES
  PREFIX "" LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
