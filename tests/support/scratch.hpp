#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "core/files.hpp"

// A temporary folder that goes with its owner.
class Scratch {
 public:
  Scratch() : folder_(std::filesystem::temp_directory_path() / "dist-test-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr)
      throw dist::RunError(folder_, dist::last_system_error());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  const std::string& folder() const { return folder_; }
  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view content) const {
    dist::OutputFile(path(name)).write(content);
    return path(name);
  }

 private:
  std::string folder_;
};
