#pragma once

#include "markov/solve/equations.hpp"
#include "markov/solve/unfinished.hpp"
#include "parallel/collective/agree.hpp"

namespace dist::markov {

// Keeps the work on Equations across a stop. A later run meets the same equations again, knows them
// by their fingerprint, and goes on. Its ranks may hold other states, in another order.
class Progress {
 public:
  // Each state of the graph has `words` variables; with none, its number names it. `save` is
  // collective, and is called whenever the graph's group is asked for a checkpoint.
  Progress(const Block& graph, std::span<const std::uint64_t> variables, int words,
           Unfinished earlier, std::function<void()> save);
  Progress(const Progress&) = delete;
  ~Progress() { graph_.group().on_checkpoint({}); }

  // What a checkpoint should hold, during `save` or after an AgreedError.
  const Unfinished& unfinished() const { return unfinished_; }
  void forget() { unfinished_ = {}; }

  // Collective. Puts earlier work into the equations if it is theirs, and calls work(), which keeps
  // `equations` and `steps` current. A `bound` of 0 stands for solving them.
  void run(const Equations& equations, std::span<const std::uint8_t> is_held, std::int64_t bound,
           std::int64_t& steps, SolverContext& context, const std::function<void()>& work);

  // Calls work(), which holds values of its own. hand_back() writes them into the equations that
  // they came from, and is collective if work() is.
  void keep(const std::function<void()>& hand_back, const std::function<void()>& work);

 private:
  using Key = std::span<const std::uint64_t>;

  void append_key(Index state, std::vector<std::uint64_t>& keys) const;
  std::uint64_t hash_of_state(Index state) const;
  std::uint64_t hash_of_start(const Equations& equations, std::span<const std::uint8_t> is_held,
                              std::int64_t bound) const;
  std::uint64_t fingerprint(const Equations& equations, std::uint64_t start) const;
  void store(const Equations& equations, const Unfinished::Header& header);
  bool restore(const Equations& equations, bool is_bounded, bool are_guesses);

  const Block& graph_;
  Key variables_;
  int words_;
  Unfinished unfinished_;
  std::vector<const std::function<void()>*> hand_backs_;  // the innermost last
};

// Progress::keep(), if the context has any.
template <class HandBack, class Work>
void keeping_work(const SolverContext& context, const HandBack& hand_back, const Work& work) {
  context.progress != nullptr ? context.progress->keep(hand_back, work) : work();
}

}  // namespace dist::markov
