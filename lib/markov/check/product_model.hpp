#pragma once

#include "markov/logic/labelled_model.hpp"
#include "markov/transform/product.hpp"

namespace dist::markov {

// A Product as a model to check. A pair has its state's labels, rewards and variables, and then its
// memory as one more word. The initial pairs are the initial states that are seeds.
class ProductModel : logic::Origin, logic::ExactOrigin {
 public:
  // Collective. The original must outlive it.
  ProductModel(const logic::LabelledModel& original, std::span<const Index> seeds,
               Product::Rows rows, const Product::StepsOf& steps_of);
  ProductModel(const ProductModel&) = delete;

  const Product& product() const { return product_; }
  const logic::LabelledModel& model() const { return model_; }

 private:
  std::string describe(Index pair) const override;
  std::vector<std::string> columns() const override { return original_.origin.columns(); }
  void append_cells(std::string& line, Index pair) const override;
  std::string action_of(Index pair, Index transition) override;
  std::function<double(Index)> state_rewards(int structure) override;

  std::optional<std::vector<logic::ExactChoice>> exact_choices(const Word* pair,
                                                               int structure) override;
  logic::Exact exact_state_reward(const Word* pair, int structure) const override;
  std::vector<logic::Exact> exact_rewards(Index pair, int structure) override;
  double reward_scale(int structure) const override;
  bool has_short_rewards(const logic::Query& query) const override;
  // These are collective.
  bool mixes_rewards() const;
  void gather_steps();

  const logic::LabelledModel& original_;
  Product product_;
  logic::LabelledModel model_;
  Array<Word> variables_;
  std::vector<Array<double>> rewards_;
  Array<double> exit_rates_;
  // Of a small product, for fractions: each pair's words, its count of steps, and for each of those
  // its row within the state and its memory.
  std::vector<Word> all_steps_;
  std::map<std::vector<Word>, std::span<const Word>> steps_by_pair_;
};

}  // namespace dist::markov
