#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/numpy/array.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

// Opens a .npy file of float32, float64, integers or booleans, in either byte order.
StoredArray open_npy(const std::string& path);
StoredArray open_npy(std::unique_ptr<ByteSource> source);

// What precedes the elements of a C-ordered array; `dtype` is "<f8", "<i8" or the like.
std::string npy_header(std::string_view dtype, const std::vector<std::int64_t>& shape);

// Atomically.
void write_npy(const std::string& path, std::span<const double> values,
               const std::vector<std::int64_t>& shape);

// A .npz file, compressed or not. Its arrays stay usable after it is gone.
class NpzArchive {
 public:
  explicit NpzArchive(std::string path);

  const std::vector<std::string>& names() const { return names_; }  // without ".npy"
  bool contains(std::string_view name) const;
  StoredArray open(std::string_view name) const;

 private:
  std::string path_;
  std::vector<std::string> names_;
};

// Collective. An array's CRC is checked when one rank reads it from start to end. Several ranks
// jump to their own parts of an uncompressed one, so they check it here, a share each.
void check_stored_arrays(Comm& comm, const std::string& path);

}  // namespace dist::formats
