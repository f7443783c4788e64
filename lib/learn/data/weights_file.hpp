#pragma once

// A model's weights as files. Each rank writes and reads only its own piece.

#include <functional>
#include <string>

#include "base/partition.hpp"
#include "learn/data/encoding.hpp"
#include "learn/objectives/model.hpp"
#include "parallel/comm/comm.hpp"

namespace dist::formats {

// The most weights (outputs x width) that are saved as a dense matrix: 2 GiB.
inline constexpr std::int64_t max_dense_weights = std::int64_t{1} << 28;

inline bool is_too_wide_for_npy(const learn::Model& model) {
  return model.width > max_dense_weights / model.outputs();
}

// These three are collective.
// A float64 matrix of outputs x width.
void write_weights_npy(Comm& comm, const std::string& path, const learn::Model& piece);
// The same as scipy.sparse.save_npz would store it, in CSR form. Every row has the same indices.
void write_weights_npz(Comm& comm, const std::string& path, const learn::Model& piece);
// `feature,weight` or `feature,class,weight`. Buckets with no weight are left out.
void write_weights_csv(Comm& comm, const std::string& path, const learn::Model& piece,
                       const FeatureNames& names);

// These add piece `part` of `parts` to a model whose shape is set.
// The .npy file may also be a vector, for one output.
void read_weights_npy(const std::string& path, int part, int parts, learn::Model& piece);
void read_weights_npz(const std::string& path, int part, int parts, learn::Model& piece);
// read(k, columns) returns those columns of the matrix's row k.
void read_dense_weights(const std::function<std::vector<double>(int, Range)>& read, int part,
                        int parts, learn::Model& piece);

}  // namespace dist::formats
