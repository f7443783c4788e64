#include "learn/data/weights_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/numpy/npy.hpp"
#include "formats/text/cells.hpp"
#include "formats/text/numbers.hpp"
#include "learn/data/npz_writer.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

// A dense matrix is written and read this many weights at a time.
constexpr std::int64_t window_weights = 1 << 17;

// Collective. Cuts the columns into windows, and each window among the ranks. Calls visit(columns,
// positions) with this rank's columns of each, and the positions in its piece that fall into them.
void for_each_window(Comm& comm, const learn::Model& piece, const auto& visit) {
  std::vector<std::int64_t> starts =
      allgather<std::int64_t>(comm, piece.features.empty() ? piece.width : piece.features[0]);
  starts.push_back(piece.width);
  for (int rank = comm.size() - 1; rank > 0; --rank) {
    starts[rank] = std::min(starts[rank], starts[rank + 1]);
  }
  starts[0] = 0;
  const auto within_piece = [&](std::int64_t column) {
    return std::clamp(column, starts[comm.rank()], starts[comm.rank() + 1]);
  };
  Range positions;
  for (std::int64_t first = 0; first < piece.width; first += window_weights) {
    const Range columns{within_piece(first), within_piece(first + window_weights)};
    const auto end = std::ranges::lower_bound(piece.features, learn::Feature(columns.end));
    positions = {positions.end, end - piece.features.begin()};
    visit(columns, positions);
  }
}

void require_finite(const std::string& path, const learn::Model& piece) {
  if (std::ranges::all_of(piece.weights, [](double x) { return std::isfinite(x); })) return;
  throw InputError(path, "a weight is NaN or infinite", "save finite weights");
}

}  // namespace

void write_weights_npy(Comm& comm, const std::string& path, const learn::Model& piece) {
  const int outputs = piece.outputs();
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(npy_header("<f8", {outputs, piece.width}));
    std::vector<double> dense;
    for (int k = 0; k < outputs; ++k) {
      for_each_window(comm, piece, [&](Range columns, Range positions) {
        dense.assign(columns.size(), 0.0);
        for (std::int64_t at = positions.begin; at < positions.end; ++at) {
          dense[piece.features[at] - columns.begin] = piece.weights[at * outputs + k];
        }
        output.append(bytes_of(dense));
      });
    }
  });
}

void write_weights_npz(Comm& comm, const std::string& path, const learn::Model& piece) {
  const int outputs = piece.outputs();
  const std::int64_t count = allreduce<std::int64_t>(comm, std::ssize(piece.features), Sum{});
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    const auto data = [&] {
      Buffer<double> row(piece.features.size());
      for (int k = 0; k < outputs; ++k) {
        for (std::size_t at = 0; at < row.size(); ++at) row[at] = piece.weights[at * outputs + k];
        output.append(bytes_of(row));
      }
    };
    const auto indices = [&] {
      for (int k = 0; k < outputs; ++k) output.append(bytes_of(piece.features));
    };
    std::vector<std::int64_t> starts;
    for (int k = 0; k <= outputs; ++k) starts.push_back(k * count);
    const std::array<std::int64_t, 2> shape{outputs, piece.width};
    write_npz(output,
              {{"data", "<f8", {outputs * count}, data},
               {"indices", "<i8", {outputs * count}, indices},
               {"indptr", "<i8", {outputs + 1}, [&] { output.append_once(bytes_of(starts)); }},
               {"shape", "<i8", {2}, [&] { output.append_once(bytes_of(shape)); }},
               {"format", "|S3", {}, [&] { output.append_once("csr"); }}});
  });
}

void write_weights_csv(Comm& comm, const std::string& path, const learn::Model& piece,
                       const FeatureNames& names) {
  const int outputs = piece.outputs();
  SharedOutput::write(comm, path, [&](SharedOutput& output) {
    output.append_once(outputs > 1 ? "feature,class,weight\n" : "feature,weight\n");
    std::string text;
    const auto add_lines = [&](learn::Feature feature, const double* weights) {
      const std::string name = names(feature);
      for (int k = 0; k < outputs; ++k) {
        append_text_cell(text, name);
        if (outputs > 1) append_text_cell(text += ',', piece.classes[k]);
        append_number(text += ',', weights != nullptr ? weights[k] : 0.0);
        text += '\n';
      }
    };
    for_each_window(comm, piece, [&](Range columns, Range positions) {
      text.clear();
      learn::Feature next = columns.begin;
      const auto add_zeros_before = [&](learn::Feature end) {
        for (; next < std::min(end, names.first_bucket()); ++next) add_lines(next, nullptr);
      };
      for (std::int64_t at = positions.begin; at < positions.end; ++at, ++next) {
        add_zeros_before(piece.features[at]);
        add_lines(next = piece.features[at], &piece.weights[at * outputs]);
      }
      add_zeros_before(columns.end);
      output.append(text);
    });
  });
}

void read_dense_weights(const std::function<std::vector<double>(int, Range)>& read, int part,
                        int parts, learn::Model& piece) {
  const int outputs = piece.outputs();
  const Range mine = block_of(piece.width, part, parts);
  const std::int64_t window = window_weights / outputs;
  std::vector<std::vector<double>> rows(outputs);
  std::vector<double> column(outputs);
  for (std::int64_t first = mine.begin; first < mine.end; first += window) {
    const Range columns{first, std::min(first + window, mine.end)};
    for (int k = 0; k < outputs; ++k) rows[k] = read(k, columns);
    for (std::int64_t j = 0; j < columns.size(); ++j) {
      for (int k = 0; k < outputs; ++k) column[k] = rows[k][j];
      piece.add(first + j, column);
    }
  }
}

void read_weights_npy(const std::string& path, int part, int parts, learn::Model& piece) {
  StoredArray array = open_npy(path);
  const int outputs = piece.outputs();
  if (array.shape() != std::vector<std::int64_t>{outputs, piece.width} &&
      (outputs > 1 || array.shape() != std::vector{piece.width})) {
    throw InputError(path,
                     fmt::format("the weights have the shape {}, and the model's is ({}, {})",
                                 array.shape_text(), outputs, piece.width),
                     "save a row for each output and a column for each feature; "
                     "column k is LIBSVM index k, from 0");
  }
  const std::int64_t stride = array.fortran_order() ? outputs : 1;
  const auto read = [&](int k, Range columns) {
    std::vector<double> values((columns.size() - 1) * stride + 1);
    array.read(columns.begin * stride + k * (stride > 1 ? 1 : piece.width), std::span(values));
    for (std::int64_t j = 0; j < columns.size(); ++j) values[j] = values[j * stride];
    return values;
  };
  read_dense_weights(read, part, parts, piece);
  require_finite(path, piece);
}

void read_weights_npz(const std::string& path, int part, int parts, learn::Model& piece) {
  const NpzArchive archive(path);
  StoredArray data = archive.open("data");
  StoredArray indices = archive.open("indices");
  StoredArray row_starts = archive.open("indptr");
  const int outputs = piece.outputs();
  const std::int64_t count = data.size() / outputs;
  const auto require = [&](bool holds) {
    if (holds) return;
    throw InputError(path, "these are not the weights of this model",
                     "use the file as ps-train wrote it");
  };
  require(indices.size() == outputs * count && row_starts.size() == outputs + 1);

  const Range mine = block_of(count, part, parts);
  std::vector<std::int64_t> features(mine.size());
  std::vector<double> row(mine.size());
  piece.weights.resize(mine.size() * outputs);
  for (int k = 0; k < outputs; ++k) {
    indices.read(k * count + mine.begin, std::span(features));
    if (k == 0) piece.features.assign(features.begin(), features.end());
    require(row_starts.at<std::int64_t>(k + 1) == (k + 1) * count &&
            std::ranges::equal(features, piece.features,
                               [](auto a, auto b) { return std::cmp_equal(a, b); }));
    data.read(k * count + mine.begin, std::span(row));
    for (std::size_t at = 0; at < row.size(); ++at) piece.weights[at * outputs + k] = row[at];
  }
  require(std::ranges::adjacent_find(features, std::greater_equal{}) == features.end());
  require_finite(path, piece);
}

}  // namespace dist::formats
