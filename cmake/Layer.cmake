# dist_layer(NAME [SHARED] [USES layer...] [PUBLIC library...] [PRIVATE library...])
#
# Makes the target dist_NAME from the sources under lib/NAME. USES lists the layers that it may
# include; the layering test holds the sources to that list.
function(dist_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "SHARED" "" "USES;PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.hpp)
  if(layer_SHARED)
    add_library(dist_${name} SHARED ${sources})
  else()
    add_library(dist_${name} STATIC ${sources})
  endif()
  set_target_properties(dist_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(dist_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM layer_USES PREPEND dist_ OUTPUT_VARIABLE below)
  target_link_libraries(dist_${name} PUBLIC ${below} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  dist_use_precompiled(dist_${name})

  list(JOIN layer_USES "," uses)
  set_property(GLOBAL APPEND PROPERTY DIST_LAYERS "${name}:${uses}")
endfunction()

# dist_optimise_lightly(TARGET...) is for code that no run spends its time in. It compiles faster, and
# every user waits for the first build.
function(dist_optimise_lightly)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
    # From g++ 13 on, -O2 implies these, and the precompiled header is of no use without them.
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13
       AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
      target_compile_options(${target} PRIVATE
        "$<$<CONFIG:Release>:-munroll-only-small-loops;-mvzeroupper>")
    endif()
  endforeach()
endfunction()
