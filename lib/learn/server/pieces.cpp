#include "learn/server/pieces.hpp"

#include "learn/server/sorted_runs.hpp"

namespace dist::ps {

using learn::Feature;

learn::Model order_pieces(Comm& comm, learn::Model piece) {
  if (comm.size() == 1) return piece;
  const std::size_t outputs = piece.outputs();
  const auto cuts =
      cut_at<Feature>(piece.features, choose_splitters<Feature>(comm, piece.features));
  const auto features = send_ranges<Feature>(comm, piece.features, cuts);
  const auto weights = send_ranges<double>(comm, piece.weights, cuts, outputs);
  std::size_t count = 0;
  for (const auto& run : features) count += run.size();
  piece.features.clear();
  piece.weights.clear();
  piece.features.resize(count);
  piece.weights.resize(count * outputs);
  std::size_t next = 0;
  merge_runs(
      features, [](Feature feature) { return feature; },
      [&](std::size_t run, std::size_t at) {
        for (std::size_t k = 0; k < outputs; ++k) {
          piece.weights[next * outputs + k] = weights[run][at * outputs + k];
        }
        piece.features[next++] = features[run][at];
      });
  return piece;
}

learn::Model select_features(Comm& comm, const learn::Model& piece,
                             std::span<const Feature> wanted) {
  // A piece's range starts at its first feature. An empty piece has an empty range.
  constexpr Feature none = std::numeric_limits<Feature>::max();
  std::vector<Feature> splitters =
      allgather(comm, piece.features.empty() ? none : piece.features[0]);
  for (int rank = comm.size() - 2; rank >= 0; --rank) {
    splitters[rank] = std::min(splitters[rank], splitters[rank + 1]);
  }
  splitters.erase(splitters.begin());

  const std::size_t outputs = piece.outputs();
  std::vector<std::vector<double>> answers;
  for (const auto& asked : send_ranges(comm, wanted, cut_at(wanted, splitters))) {
    std::vector<double>& answer = answers.emplace_back(asked.size() * outputs);
    auto found = piece.features.begin();
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (found != piece.features.end() && *found < asked[i]) {
        found = std::lower_bound(found, piece.features.end(), asked[i]);
      }
      if (found == piece.features.end() || *found != asked[i]) continue;
      std::ranges::copy(piece.weights_at(found++ - piece.features.begin()), &answer[i * outputs]);
    }
  }

  learn::Model selected = piece.without_weights();
  const Feature* feature = wanted.data();
  for (const std::vector<double>& answer : all_to_all(comm, std::move(answers))) {
    for (std::size_t at = 0; at < answer.size(); at += outputs) {
      selected.add(*feature++, {&answer[at], outputs});
    }
  }
  return selected;
}

learn::Model select_features(Comm& comm, const learn::Model& piece, const learn::Examples& rows) {
  return select_features(comm, piece, features_in(rows));
}

learn::Model gather_model(Comm& comm, const learn::Model& piece) {
  learn::Model whole = piece.without_weights();
  whole.features = allgather_joined(comm, piece.features);
  whole.weights = allgather_joined(comm, piece.weights);
  return whole;
}

}  // namespace dist::ps
