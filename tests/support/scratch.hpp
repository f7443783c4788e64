#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/temporary_folder.hpp"

// A test's own files.
class ScratchFolder {
 public:
  const std::string& folder() const { return folder_.path(); }
  std::string path(const std::string& name) const { return folder() + "/" + name; }

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view content) const {
    dist::OutputFile(path(name)).write(content);
    return path(name);
  }

 private:
  dist::TemporaryFolder folder_;
};
