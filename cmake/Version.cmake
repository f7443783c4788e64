# dist_stamp_version(TARGET) defines what lib/runner/run/version.hpp declares. The commit is looked up at
# every build, by this same file run as a script; the source changes only when the commit does.
if(CMAKE_SCRIPT_MODE_FILE)
  set(commit "")
  if(EXISTS ${source}/.git)
    execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
      WORKING_DIRECTORY ${source} OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "runner/run/version.hpp"

dist::run::Build dist::run::this_build() { return {"@version@", "@commit@", "@compiler@"}; }
]])
  return()
endif()

function(dist_stamp_version target)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
  add_custom_target(version-stamp BYPRODUCTS ${output} VERBATIM
    COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Doutput=${output}
      -Dversion=${PROJECT_VERSION} "-Dcompiler=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
      -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Looking up the commit")
  target_sources(${target} PRIVATE ${output})
  # The lint preset joins sources without building, so this one would be missing.
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
