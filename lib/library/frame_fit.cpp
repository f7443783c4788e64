// What a Fit can do with the encoding of the frame that it was trained on.

#include <cmath>
#include <dist/train.hpp>

#include "learn/data/frame.hpp"
#include "learn/service/saved_model.hpp"
#include "library/calls.hpp"
#include "library/features.hpp"
#include "parallel/comm/threads.hpp"
#include "runner/record/claim.hpp"

namespace dist {
namespace {

problem::SavedModel without_weights(const Fit& fit) {
  if (fit.encoding.empty()) throw InputError("", "the model was not trained on a frame", "");
  return problem::parse_model_json(fit.encoding);
}

}  // namespace

EncodedRows Fit::encode(const Frame& frame) const {
  return library::Call().run([&] {
    const problem::SavedModel saved = without_weights(*this);
    EncodedRows rows{.width = saved.model.width};
    const learn::Examples examples = formats::read_frame(frame, saved.form.value(), rows.warnings);
    rows.starts.assign(examples.starts.begin(), examples.starts.end());
    rows.columns.reserve(examples.entries.size());
    rows.values.reserve(examples.entries.size());
    for (std::int64_t i = 0; i < examples.size(); ++i) {
      for (int j = 0; const learn::Entry entry : examples.row(i)) {
        const double value = j < examples.dense_columns ? examples.dense_value(i, j) : entry.value;
        rows.columns.push_back(static_cast<std::int32_t>(examples.feature_of(entry.key)));
        rows.values.push_back(std::isnan(value) ? saved.model.fill[j] : value);
        ++j;
      }
    }
    return rows;
  });
}

std::vector<std::string> Fit::feature_names() const {
  return library::Call().run([&] {
    const formats::TableColumns form = without_weights(*this).form.value();
    const formats::FeatureNames name_of(form.encoding, form.names);
    std::vector<std::string> names(form.encoding.width());
    for (std::size_t feature = 0; feature < names.size(); ++feature)
      names[feature] = name_of(feature);
    return names;
  });
}

void Fit::save(const std::string& folder) const {
  library::Call().run([&] {
    if (had_offsets) {
      throw InputError("offset", "a saved model needs a column for it, and this fit has none",
                       "keep the fit itself, or train from a file with data.offset");
    }
    problem::SavedModel saved = without_weights(*this);
    library::take_weights(*this, saved.model, "weights");
    record::require_no_results(folder);
    const auto lock = record::FolderLock::take(folder);
    record::require_no_results(folder);  // another process may have ended meanwhile
    Comm alone = solo_comm();
    problem::write_model(alone, folder, saved.model, saved.form);
    return true;
  });
}

}  // namespace dist
