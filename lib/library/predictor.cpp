#include <dist/train.hpp>

#include "learn/service/prediction.hpp"
#include "library/archive.hpp"
#include "library/calls.hpp"

namespace dist {
namespace {

constexpr std::string_view predictor_kind = "dist predictor 1\n";

}  // namespace

struct Predictor::State {
  problem::SavedModel saved;
};

Predictor Predictor::read(const std::string& run_folder) {
  return library::Call().run(
      [&] { return Predictor(std::make_shared<State>(State{problem::read_model(run_folder)})); });
}

std::string Predictor::to_bytes() const {
  library::Writer writer(predictor_kind);
  writer(state_->saved.json, state_->saved.model.features, state_->saved.model.weights);
  return std::move(writer).finish();
}

Predictor Predictor::from_bytes(std::string_view bytes) {
  return library::Call().run([&] {
    library::Reader reader(predictor_kind, bytes);
    const auto state =
        std::make_shared<State>(problem::parse_model_json(reader.next<std::string>()));
    reader(state->saved.model.features, state->saved.model.weights);
    return Predictor(state);
  });
}

const std::vector<std::string>& Predictor::classes() const { return state_->saved.model.classes; }

Predictions Predictor::predict(const std::string& path, const FileKeys& keys,
                               const StopCheck& should_stop) const {
  constexpr std::size_t rows_between_polls = 1 << 12;
  library::Call call(should_stop);
  return call.run([&] {
    formats::DataOptions options;
    config::Schema schema = problem::prediction_schema(options);
    library::assign_keys(schema, keys, "the model remembers the rest");
    Predictions found;
    const auto keep = [&](learn::Predictor& predictor, double prediction, double /*target*/) {
      found.values.push_back(prediction);
      std::ranges::copy(predictor.probabilities(), std::back_inserter(found.probabilities));
      if (found.values.size() % rows_between_polls == 0) throw_if_stop(call.poll());
    };
    found.warnings = library::public_warnings(
        problem::predict_file(state_->saved, path, options, keep).warnings);
    return found;
  });
}

}  // namespace dist
