#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "base/partition.hpp"
#include "parallel/comm/comm.hpp"
#include "runner/record/value.hpp"

namespace dist::record {

// What one rank puts into a checkpoint. It refers to the arrays, and does not copy them.
struct CheckpointData {
  struct Slice {
    std::string name;
    ConstBytes bytes;
    std::int64_t item_size;
    std::int64_t rows;
  };

  // The stored array is the ranks' slices side by side, in rank order; a slice may be empty. Every
  // rank adds the same names in the same order. With several rows, `items` holds this rank's
  // columns of the first row, then of the second, and so on. For items that are scattered over
  // the ranks, add their keys as a second array.
  template <Items R>
  void add(std::string name, const R& items, std::int64_t rows = 1) {
    slices.push_back({std::move(name), bytes_of(items), sizeof(*items.data()), rows});
  }

  Value scalars = Value::object();  // rank 0's are kept; doubles exactly, if they are finite
  std::vector<Slice> slices;
};

// Collective. The old checkpoint stays until the new one is whole.
void write_checkpoint(Comm& comm, const std::string& path, const CheckpointData& data);

// A checkpoint that was written by any number of ranks.
class Checkpoint {
 public:
  // Collective. Checks the format and the checksum.
  static Checkpoint open(
      Comm& comm, const std::string& path, const std::function<void()>& pause = [] {});

  const Value& scalars() const { return header_["scalars"]; }
  bool has(std::string_view name) const { return !header_["arrays"][name].is_null(); }
  std::int64_t rows(std::string_view name) const { return array(name)["rows"].integer(); }
  std::int64_t columns(std::string_view name) const { return array(name)["columns"].integer(); }

  // These columns of every row, row after row. Does not communicate.
  template <Sendable T>
  std::vector<T> read(std::string_view name, Range range) const {
    std::vector<T> items(checked_count(name, range, sizeof(T)));
    read_bytes(name, range, writable_bytes_of(items));
    return items;
  }
  template <Sendable T>
  std::vector<T> read(std::string_view name) const {
    return read<T>(name, {0, columns(name)});
  }

 private:
  explicit Checkpoint(const std::string& path) : file_(path) {}

  const Value& array(std::string_view name) const;
  std::int64_t checked_count(std::string_view name, Range range, std::int64_t item_size) const;
  void read_bytes(std::string_view name, Range range, Bytes bytes) const;

  InputFile file_;
  Value header_;
  std::int64_t arrays_start_ = 0;
};

}  // namespace dist::record
