#include "library/calls.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "parallel/collective/collective.hpp"
#include "parallel/comm/threads.hpp"

namespace dist::library {
namespace {

// A remedy names the command's flags, as in "set decimal (--decimal ,)" or "raise
// --max-iterations". A caller of the library has only the keys.
std::string without_flags(std::string message, std::string_view before_remedy = "\n  fix: ") {
  if (message.starts_with("--")) message.erase(0, 2);  // the place of a fault in a flag's text
  std::size_t at = message.rfind(before_remedy);
  while ((at = message.find("--", at)) != message.npos) {
    if (message[at - 1] == '(') {
      at -= 2;
      message.erase(at, std::min(message.find(')', at), message.size()) + 1 - at);
    } else if (message[at - 1] == ' ') {
      message.erase(at, 2);
      for (; at < message.size() && message[at] != ' '; ++at) {
        if (message[at] == '-') message[at] = '_';
      }
    } else {
      at += 2;
    }
  }
  return message;
}

}  // namespace

void silence(Comm& comm) {
  comm.on_warning([](std::string_view /*warning*/) {});
}

Ranks::Ranks(const Communicator& communicator) {
  const auto& state = Internals::state(communicator);
  comm_ = state ? state->comm : &alone_.emplace(solo_comm());
  if (comm_ == nullptr) throw BadInput("the communicator ended with its call of on_threads()");
}

void require_same(Comm& comm, std::string_view what, const std::string& mine) {
  if (comm.size() == 1) return;
  std::string first = mine;
  broadcast_resizing(comm, first);
  agree(comm, [&] {
    if (mine == first) return;
    throw InputError("", fmt::format("{} differ between rank 0 and rank {}", what, comm.rank()),
                     "give every rank the same");
  });
}

void check_threads(int ranks, const Communicator& communicator) {
  constexpr int most_threads = 1024;
  if (ranks < 1 || ranks > most_threads) {
    throw InputError("", "ranks takes a number from 1 to 1,024", "");
  }
  if (ranks > 1 && communicator.size() > 1) {
    throw InputError("", "ranks starts threads, and the communicator already has several ranks",
                     "");
  }
}

void assign_keys(config::Schema& schema, const FileKeys& keys, std::string_view others,
                 config::Settings given) {
  for (const auto& [name, word] : keys) {
    const config::Option* option = nullptr;
    config::Words names;
    for (const config::Option& known : schema.options()) {
      if (!known.is_for_reading) continue;
      names.push_back(known.name);
      // It may name an entry, as in columns.state.
      if (known.name == name.substr(0, name.find('.'))) option = &known;
    }
    if (option == nullptr) {
      throw InputError(name, "this is no key for reading a file",
                       fmt::format("use {}; {}", fmt::join(names, ", "), others));
    }
    config::Setting& setting = given[option->table + "." + name];
    setting.words.push_back(word);
    setting.is_list = setting.words.size() > 1;
    if (setting.is_list && !option->is_list)
      throw InputError(name, "this key takes one value", "give it once");
  }
  schema.assign(given);
}

void throw_public(const Error& error) {
  switch (error.status()) {
    case ExitStatus::bad_input: throw BadInput(without_flags(error.what()));
    case ExitStatus::not_converged: throw NotConverged(without_flags(error.what()));
    case ExitStatus::interrupted: throw Interrupted("stopped on request");
    default: throw Failure(without_flags(error.what()));
  }
}

std::vector<std::string> public_warnings(std::vector<std::string> warnings) {
  for (std::string& warning : warnings) warning = without_flags(std::move(warning), "; ");
  return warnings;
}

std::vector<std::string> shared_warnings(Comm& comm, std::vector<std::string> warnings) {
  warnings.resize(broadcast(comm, warnings.size(), 0));
  for (std::string& warning : warnings) broadcast_resizing(comm, warning);
  return public_warnings(std::move(warnings));
}

Error interruption() { return {ExitStatus::interrupted, ""}; }

void Call::call_back(const std::function<void()>& callback) {
  try {
    callback();
  } catch (const Interrupted&) {
    throw interruption();
  } catch (const BadInput& error) {
    throw Error(ExitStatus::bad_input, error.what());
  } catch (...) {
    raised_ = std::current_exception();
    throw current_error();
  }
}

Demand Call::poll() {
  try {
    if (!raised_ && !(should_stop_ && should_stop_())) return Demand::carry_on;
  } catch (...) {
    raised_ = std::current_exception();
  }
  return Demand::checkpoint_and_stop;
}

}  // namespace dist::library
