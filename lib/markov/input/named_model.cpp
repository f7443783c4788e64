#include "markov/input/named_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text/lines.hpp"
#include "markov/input/label_set.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allreduce.hpp"

namespace dist::formats {
std::vector<bool> find_states(Comm& comm, const std::string& path, std::string_view key,
                              const std::vector<std::string>& labels, const Names& states,
                              Range block) {
  std::vector<bool> is_named(block.size());
  if (labels.empty()) return is_named;

  LabelSet wanted;
  for (const std::string& label : labels) wanted.add(states.spelling(label));
  std::vector<std::int32_t> found(wanted.list().size());
  for (Index state = 0; state < block.size(); ++state) {
    if (const std::optional<Index> match = wanted.find(states[block.begin + state])) {
      is_named[state] = true;
      found[*match] = 1;
    }
  }
  allreduce(comm, std::span(found), Max{});
  if (const auto missing = std::ranges::find(found, 0); missing != found.end()) {
    const std::string label = in_quotes(wanted.list()[missing - found.begin()]);
    throw AgreedError(
        InputError(path, fmt::format("model.{} names {}, which is not a state", key, label),
                   fmt::format("check its spelling; repeat --{} for each state", key)));
  }
  return is_named;
}

markov::BuildOptions build_options(Comm& comm, const ModelRequest& request, const NamedModel& model,
                                   Range block) {
  std::vector<bool> terminal =
      find_states(comm, request.path, "terminal", request.terminal, model.states, block);
  if (!request.for_properties) {
    const std::vector<bool> is_goal =
        find_states(comm, request.path, "goal", request.goal, model.states, block);
    std::transform(is_goal.begin(), is_goal.end(), terminal.begin(), terminal.begin(),
                   std::logical_or{});
  }
  return {.objective = model.objective,
          .normalize = request.normalize,
          .terminal = std::move(terminal),
          .locate =
              [&model, path = request.path](Index state, std::optional<Index> action) {
                return markov::FaultSite{model.states.shown(state),
                                         action ? model.actions.shown(*action) : "", path};
              },
          .pause = [poll = request.poll] { throw_if_stop(poll()); }};
}

}  // namespace dist::formats
