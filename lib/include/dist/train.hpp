#pragma once

#include <cstdint>
#include <dist/communicator.hpp>
#include <dist/frame.hpp>
#include <dist/model.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dist {

// A view of some rows of features. Row i has values[k] in column columns[k], for k from starts[i]
// up to starts[i + 1]. With no starts, the values are a dense matrix, row after row. A rank with
// no rows may give Features{}.
struct Features {
  std::int64_t width = 0;
  std::span<const double> values = {};
  std::span<const std::int64_t> starts = {};
  std::span<const std::int32_t> columns = {};
  // In place of all those, raw rows to train on. Every rank's frame has the same columns and keys.
  const Frame* frame = nullptr;
};

// The features of a frame's rows.
struct EncodedRows {
  std::int64_t width = 0;
  std::vector<double> values = {};
  std::vector<std::int64_t> starts = {};
  std::vector<std::int32_t> columns = {};
  std::vector<std::string> warnings = {};  // of levels that training never saw

  Features view() const { return {width, values, starts, columns}; }
};

// A linear model.
struct DIST_API Fit {
  std::vector<double> classes;    // the distinct labels, ascending; none for a regression
  std::vector<double> weights;    // outputs x width; two classes have one output, for the second
  std::vector<double> intercept;  // for each output

  double objective = 0;
  double gap = 0;              // (objective - optimum) / optimum is at most this,
  bool gap_is_proven = false;  // or is estimated to be
  std::int64_t epochs = 0;
  std::optional<double> cv_loss;
  std::vector<std::string> warnings;  // about the labels, on every rank
  double l2 = 0;  // the penalties of this model; on a path, those with the least cv_loss
  double l1 = 0;
  std::vector<double> cv_losses;  // for each penalty of a path, in the given order

  bool had_offsets = false;   // in training
  bool has_log_link = false;  // under poisson and gamma: a row's number is exp(its score)

  // Each row's number, or its likeliest class. With a log link, `offset` is added to the scores.
  std::vector<double> predict(const Features& rows, std::span<const double> offset = {}) const;

  // The rest is for a fit to a Frame.
  std::string encoding = {};  // of its columns, as JSON
  // For predict(). The frame has the columns of training, in their order.
  EncodedRows encode(const Frame& frame) const;
  std::vector<std::string> feature_names() const;  // "age", "age=missing", "city=Oslo"
  // For a Predictor or `dist predict`. The folder must hold no results yet.
  void save(const std::string& folder) const;
};

// The [train] keys of `dist ps-train`, with its meanings and defaults.
struct TrainOptions {
  std::optional<std::string> loss = {};
  std::optional<double> l2 = {};
  std::optional<double> l1 = {};
  std::optional<std::string> class_weight = {};
  std::optional<std::int64_t> folds = {};
  std::optional<std::int64_t> staleness = {};  // -1 for unbounded
  std::optional<std::int64_t> servers = {};
  std::optional<std::string> optimizer = {};
  std::optional<double> learning_rate = {};
  std::optional<std::int64_t> batch = {};
  std::optional<std::int64_t> epochs = {};
  std::optional<std::int64_t> max_updates = {};
  std::optional<double> tolerance = {};

  std::optional<bool> standardize = {};  // by default, only the columns of a table or a frame are
  std::uint64_t seed = 1;
  std::span<const double> row_weights = {};
  const Fit* init = nullptr;
  int ranks = 1;  // threads, where there is no communicator
  StopCheck should_stop = {};
  // If the labels in an array are 0, 1, ... and stand for other classes, what messages call those.
  std::vector<std::string> class_names = {};
  // For each row in an array, what is added to its score under poisson and gamma.
  std::span<const double> offset = {};

  // One of these may stand in for l2 or l1. Each value is cross-validated in `folds`, and the model
  // is that of the best.
  std::vector<double> l2_path = {};
  std::vector<double> l1_path = {};
};

// Collective. Each rank gives its own rows, and gets the whole fit. On several processes, MPI must
// have been started with MPI_THREAD_MULTIPLE.
DIST_API Fit train(const Features& rows, std::span<const double> labels,
                   const TrainOptions& options = {}, const Communicator& comm = {});

struct TrainingFiles {
  std::vector<std::string> paths = {};  // LIBSVM files or tables, plain or gzipped
  // The [data] keys of the command that say how they are read: {{"label", "spam"}, {"ignore",
  // "id"}}.
  FileKeys keys = {};
  std::string init = {};  // train.init: the folder of an earlier model, or a .npy of weights
  std::string out = {};   // gets the model, for a Predictor; it must hold no results yet
};

// The figures are those of a Fit.
struct Trained {
  double objective = 0;
  double gap = 0;
  bool gap_is_proven = false;
  std::int64_t epochs = 0;
  std::optional<double> cv_loss;
  std::vector<std::string> warnings;  // about the files, on every rank
  double l2 = 0;
  double l1 = 0;
  std::vector<double> cv_losses;
};

// Collective. Each rank reads its share of the rows, and none ever holds the whole model. That is
// saved before any cross-validation but a path's, and stays if that fails or is stopped. In place
// of the options `row_weights`, `offset` and `init`, files have the keys "weight" and "offset" and
// their own `init`.
DIST_API Trained train(const TrainingFiles& files, const TrainOptions& options = {},
                       const Communicator& comm = {});

// What a Predictor makes of the rows of a file.
struct Predictions {
  std::vector<double> values;  // for each row: a number, or the position of its likeliest class
  std::vector<double> probabilities;  // rows x classes; none under squared-hinge
  std::vector<std::string> warnings;
};

// A model that `dist ps-train` or train() saved, with the encoding of its table. It never changes,
// and copies share it.
class DIST_API Predictor {
 public:
  static Predictor read(const std::string& run_folder);

  const std::vector<std::string>& classes() const;  // none for a regression

  // Takes raw rows as `dist predict` does, with its keys: separator, decimal, header, ignore,
  // offset and missing.
  Predictions predict(const std::string& path, const FileKeys& keys = {},
                      const StopCheck& should_stop = {}) const;

  // The whole model, to store or to send. It needs its folder no more.
  std::string to_bytes() const;
  static Predictor from_bytes(std::string_view bytes);

 private:
  struct State;
  explicit Predictor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace dist
