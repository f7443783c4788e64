// Stands in for libFuzzer's main, so that every build runs the inputs that were kept.

#include <cstdio>
#include <exception>
#include <span>

#include "base/files.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size);

int main(int argc, char** argv) try {
  for (const char* path : std::span(argv + 1, argc - 1)) {
    std::fprintf(stderr, "%s\n", path);
    const std::string bytes = dist::read_file(path);
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return argc > 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
