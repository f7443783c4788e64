#include "markov/service/request.hpp"
#include "parallel/comm/threads.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

using namespace dist;

namespace {

// The request, with the policy's actions of all ranks.
markov::Request request_with(const std::map<std::string, std::string>& keys, int ranks) {
  problem::Settings settings;
  config::Schema schema;
  settings.declare(schema);
  config::Settings given;
  for (const auto& [key, word] : keys) given[key] = {{word}};
  schema.assign(given);
  settings.check();
  const auto requests = run_ranks(ranks, [&](Comm& comm) {
    const auto model = load_model(comm, settings, 1);
    return request_for(comm, settings, model.instance());
  });
  markov::Request whole = requests[0];
  for (int rank = 1; whole.policy && rank < ranks; ++rank) {
    const auto& more = requests[rank].policy->actions;
    whole.policy->actions.insert(whole.policy->actions.end(), more.begin(), more.end());
  }
  return whole;
}

constexpr const char* pump =
    "state,action,next_state,probability,reward\n"
    "ok,run,leaky,1,6\nleaky,run,leaky,1,1\nleaky,=fix,ok,1,-8\n";

}  // namespace

TEST_CASE("the initial state and a policy are found by their labels") {
  const ScratchFolder scratch;
  const markov::Request request = request_with(
      {{"model.path", scratch.write("m.csv", pump)},
       {"model.discount", "0.5"},
       {"model.initial", "leaky"},
       {"solver.policy", scratch.write("p.csv", "action;state\n'=fix;leaky\nrun;ok\n")}},
      GENERATE(1, 3));
  CHECK(request.initial == 1);
  CHECK(request.policy->actions == std::vector<Index>{0, 1});
  CHECK(problem::describe(request, markov::Sense::maximize) ==
        "the given policy's discounted reward (discount 0.5)");
}

TEST_CASE("keys that do not suit the model or each other are refused") {
  const ScratchFolder scratch;
  const auto [key, word, message] = GENERATE(table<std::string, std::string, std::string>({
      {"model.initial", "new", "model.initial names 'new', which is not a state"},
      {"model.discount_rate", "0.1", "are both set"},
      {"solver.policy", "state,action\nok,run\nbroken,run\n", "1 of its 2 rows name no state"},
      {"solver.policy", "state,action\nok,walk\n", ":2: column 2 ('action'): 'walk' is not an"},
      {"solver.policy", "state,action\nleaky,run\nleaky,=fix\n", "already has another action"},
      {"solver.policy", "stage,state,action\n-1,ok,run\n", "no such stage"},
  }));
  const std::map<std::string, std::string> keys{
      {"model.path", scratch.write("m.csv", pump)},
      {"model.discount", "0.5"},
      {key, key == "solver.policy" ? scratch.write("p.csv", word) : word}};
  CHECK_THROWS_WITH(request_with(keys, 2), mentions(message));
}
