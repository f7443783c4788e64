#pragma once

#include "markov/explore/likeliest.hpp"
#include "markov/input/prism/origin.hpp"
#include "markov/service/settings.hpp"

namespace dist::problem {

// Builds as little of a program's model as its properties need. A small model is built as it is.
// A larger one starts over with a Reduction, if it has any. And whenever it has grown fourfold, a
// small share of the time goes to its likeliest part, which may settle them all.
class Exploration {
 public:
  // All that it is given must outlive it.
  Exploration(Comm& comm, const Settings& settings, const prism::Program& program,
              std::span<const prism::Property> properties, const markov::Hooks& hooks);

  // Collective, and called once. The result refers to this object.
  logic::LabelledModel build();

  const prism::Successors& successors() const { return successors_; }
  const markov::Space& space() const { return *space_; }

 private:
  struct Part {
    markov::LikeliestPart system;
    bool has_first_choices_only;
    bool is_hopeless = false;
    double gap = infinity;  // the widest bounds of its last try
  };

  // What to do about the search, once it has made that much progress. Returns the next such point.
  std::int64_t review(std::int64_t work);
  bool settles_all(Part& part, std::int64_t transitions);
  logic::LabelledModel model_of(markov::Space space);

  Comm& comm_;
  const Settings& settings_;
  const prism::Program& program_;
  std::span<const prism::Property> properties_;
  markov::ExploreOptions options_;
  prism::Successors successors_;
  bool has_sought_reduction_ = false;
  std::vector<Part> parts_;
  std::optional<markov::Space> space_;
  std::optional<prism::ProgramOrigin> origin_;
  std::optional<logic::LabelledModel> of_a_part_;
};

}  // namespace dist::problem
