#pragma once

namespace dist::run {

struct Build {
  const char* version;
  const char* commit;  // empty if the source was not a git checkout
  const char* compiler;
};

Build this_build();

}  // namespace dist::run
