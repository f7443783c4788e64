#pragma once

#include "markov/input/prism/model.hpp"
#include "markov/logic/labelled_model.hpp"
#include "markov/service/model.hpp"

namespace dist::problem {

// The states as a solution has them: a rank's block of them, and where the built ones lie.
struct SolutionOrder {
  formats::StateBlock states;
  formats::Names action_names;
  std::vector<Index> numbers;  // of each built state of this rank; -1 for one that is left out
};

// Properties, with the model that they are asked of.
class Questions {
 public:
  virtual ~Questions() = default;

  // Collective, and called once. The result refers to this object.
  virtual logic::LabelledModel build() = 0;
  // Collective, after build().
  virtual SolutionOrder solution_order() const = 0;

  std::vector<prism::Property> properties;  // build() may find faults in more of them
  prism::ModelType type = prism::ModelType::mdp;
  std::string extent;  // what is known before build(): "2 modules and 5 variables"
  std::optional<formats::TableReading> reading;
  // These two are complete after build().
  std::vector<std::string> warnings;
  std::int64_t deadlocks = 0;  // of this rank
};

// Collective. Reads and checks the model and the properties, but explores no model in the PRISM
// language. The hooks serve build() too.
std::unique_ptr<Questions> read_questions(Comm& comm, const Settings& settings, std::uint64_t seed,
                                          const markov::Hooks& hooks = {});
// Collective. The same, of a matrix that load_model() gave for these settings.
std::unique_ptr<Questions> questions_of(Comm& comm, const Settings& settings, Model model,
                                        const markov::Hooks& hooks = {});

}  // namespace dist::problem
