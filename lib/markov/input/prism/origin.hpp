#pragma once

#include "markov/explore/explore.hpp"
#include "markov/input/prism/model.hpp"
#include "markov/input/prism/successors.hpp"

namespace dist::prism {

// What the checker may ask of a program whose states are explored. All three must outlive it.
class ProgramOrigin : public Origin, public ExactOrigin {
 public:
  ProgramOrigin(const Program& program, Successors& successors, const markov::Space& space)
      : program_(program), successors_(successors), space_(space), terms_(program.words) {}

  // Collective. The states must have been explored with the rewards that these properties need.
  LabelledModel model_for(std::span<const Property> properties);

  std::string describe(Index state) const override {
    return successors_.describe(space_.state(state));
  }
  std::vector<std::string> columns() const override;
  void append_cells(std::string& line, Index state) const override;
  std::string action_of(Index state, Index transition) override {
    return successors_.action_of(space_.state(state), transition);
  }
  std::function<double(Index)> state_rewards(int structure) override;

  std::optional<std::vector<ExactChoice>> exact_choices(const Word* state, int structure) override;
  Exact exact_state_reward(const Word* state, int structure) const override;
  std::vector<Exact> exact_rewards(Index state, int structure) override;
  double reward_scale(int structure) const override;
  bool has_short_rewards(const Query& query) const override;

 private:
  markov::Rates rates() const;

  const Program& program_;
  Successors& successors_;
  const markov::Space& space_;
  Terms terms_;
};

}  // namespace dist::prism
