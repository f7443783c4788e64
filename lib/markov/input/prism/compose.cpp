#include <fmt/core.h>

#include <set>

#include "markov/input/prism/program.hpp"

namespace dist::prism {
namespace {

constexpr std::size_t max_synchronised_parts = 1'000'000;

using Parts = std::vector<Synchronisation::Part>;
// For each action of a process's alphabet, the ways in which it can happen. The empty action never
// synchronises.
using Behaviour = std::map<std::string, std::vector<Parts>>;

class Composer {
 public:
  Composer(const ModelSyntax& syntax, const std::vector<Module>& modules)
      : syntax_(syntax), modules_(modules), is_used_(modules.size()) {}

  Behaviour whole() {
    Process all{Process::Kind::parallel, syntax_.at};
    for (const Module& module : modules_)
      all.operands.push_back({.at = module.at, .name = module.name});
    std::set<std::string_view> names;
    for (const auto& [name, system] : syntax_.systems) {
      if (!names.insert(name).second)
        fail(system.at, "this is a second system block", "remove one");
    }
    const Process& system = syntax_.systems.empty() ? all : syntax_.systems[0].second;
    Behaviour behaviour = behaviour_of(system);
    for (std::size_t module = 0; module < modules_.size(); ++module) {
      if (is_used_[module]) continue;
      fail(system.at, fmt::format("the system leaves out module {}", modules_[module].name),
           "use every module exactly once");
    }
    return behaviour;
  }

 private:
  Behaviour behaviour_of(const Process& process) {
    const Nesting nesting(depth_, process.at);
    if (process.kind == Process::Kind::module) return of_module(process);
    if (process.kind == Process::Kind::reference) {
      for (const auto& [name, system] : syntax_.systems) {
        if (name == process.name) return behaviour_of(system);
      }
      fail(process.at, fmt::format("there is no system \"{}\"", process.name),
           "check the spelling");
    }
    Behaviour result = behaviour_of(process.operands[0]);
    if (process.kind == Process::Kind::renamed) return renamed(result, process.actions);
    for (std::size_t k = 1; k < process.operands.size(); ++k) {
      join(result, behaviour_of(process.operands[k]), process);
    }
    return result;
  }

  Behaviour of_module(const Process& process) {
    const auto found = std::ranges::find(modules_, process.name, &Module::name);
    const auto module = static_cast<int>(found - modules_.begin());
    if (found == modules_.end() || is_used_[module]) {
      fail(process.at, fmt::format("there is no module {} left to use", process.name),
           "use every module exactly once");
    }
    is_used_[module] = true;
    Behaviour result;
    for (const Command& command : found->commands)
      result[command.action] = {{{module, command.action}}};
    return result;
  }

  static Behaviour renamed(const Behaviour& inner, const Renaming& renaming) {
    Behaviour result;
    for (const auto& [action, ways] : inner) {
      const auto found = renaming.find(action);
      std::ranges::copy(
          ways, std::back_inserter(result[found == renaming.end() ? action : found->second]));
    }
    return result;
  }

  void join(Behaviour& left, Behaviour right, const Process& process) {
    for (const auto& [action, unused] : process.actions) right.try_emplace(action);
    for (const auto& [action, ways] : right) {
      const bool is_shared = process.kind == Process::Kind::parallel
                                 ? !action.empty() && left.contains(action)
                                 : process.actions.contains(action);
      std::vector<Parts>& joint = left[action];
      if (is_shared) {
        joint = product(joint, ways, process.at);
      } else {
        joint.insert(joint.end(), ways.begin(), ways.end());
      }
    }
  }

  static std::vector<Parts> product(const std::vector<Parts>& left, const std::vector<Parts>& right,
                                    const Position& at) {
    std::vector<Parts> result;
    std::size_t size = 0;
    for (const Parts& first : left) {
      for (const Parts& second : right) {
        Parts& both = result.emplace_back(first);
        both.insert(both.end(), second.begin(), second.end());
        size += both.size();
        if (size > max_synchronised_parts) {
          fail(at, "the modules of this system can synchronise in too many ways",
               "interleave fewer modules that share an action");
        }
      }
    }
    return result;
  }

  const ModelSyntax& syntax_;
  const std::vector<Module>& modules_;
  std::vector<bool> is_used_;
  int depth_ = 0;
};

}  // namespace

std::vector<Synchronisation> compose(const ModelSyntax& syntax,
                                     const std::vector<Module>& modules) {
  std::vector<Synchronisation> all;
  for (auto& [action, ways] : Composer(syntax, modules).whole()) {
    for (Parts& parts : ways) all.push_back({action, std::move(parts)});
  }
  return all;
}

}  // namespace dist::prism
