# dist_layer(FOLDER [SHARED] [NAME name] [EXCEPT subfolder...] [USES layer...]
#            [PUBLIC library...] [PRIVATE library...])
#
# Makes the target dist_NAME from the sources under FOLDER; NAME is by default the folder's last
# part. Its sources may include the layers in USES, and what those use. The layering test holds them
# to that. A subfolder in EXCEPT is a layer of its own.
function(dist_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "SHARED" "NAME" "EXCEPT;USES;PUBLIC;PRIVATE")
  if(NOT layer_NAME)
    cmake_path(GET folder FILENAME layer_NAME)
  endif()
  set(target dist_${layer_NAME})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    ${folder}/*.cpp ${folder}/*.hpp)
  foreach(subfolder IN LISTS layer_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "^${folder}/${subfolder}/")
  endforeach()
  if(layer_SHARED)
    add_library(${target} SHARED ${sources})
  else()
    add_library(${target} STATIC ${sources})
  endif()
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM layer_USES PREPEND dist_ OUTPUT_VARIABLE below)
  target_link_libraries(${target} PUBLIC ${below} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  dist_use_precompiled(${target})

  list(JOIN layer_USES "," uses)
  set_property(GLOBAL APPEND PROPERTY DIST_LAYERS "${layer_NAME}:${folder}:${uses}")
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
