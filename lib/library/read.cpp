#include <algorithm>
#include <array>

#include "collective/agree.hpp"
#include "library/keys.hpp"
#include "library/model.hpp"

namespace dist {
namespace {

problem::Settings settings_for_file(const std::string& path, const FileKeys& keys) {
  constexpr std::array<std::string_view, 10> about_files{
      "terminal", "normalize", "separator", "decimal",   "header",
      "columns",  "constants", "rewards",   "criterion", "goal"};
  problem::Settings settings;
  config::Schema schema;
  settings.declare(schema);
  schema.assign(library::settings_in("model", keys));
  for (const auto& [name, word] : keys) {
    if (std::ranges::count(about_files, name.substr(0, name.find('.'))) > 0) continue;
    throw InputError("", "model." + name + " does not say how a file is read", "give it to solve");
  }
  settings.path = path;
  return settings;
}

}  // namespace

Model Model::read(const std::string& path, const FileKeys& keys, const Communicator& comm,
                  const StopCheck& should_stop) {
  library::Call call(should_stop);
  return call.run([&] {
    library::Ranks ranks(comm);
    const problem::Settings settings =
        agree(ranks.comm(), [&] { return settings_for_file(path, keys); });
    const auto admit = [&](const mdp::ModelSize& whole, double reading_bytes) {
      call.throw_if_stopped();
      admit_if_it_fits(ranks.comm(), settings)(whole, reading_bytes);
    };
    const auto on_exploring = [&](std::int64_t /*states*/) { call.throw_if_stopped(); };
    Model model = library::publish(ranks.comm(), comm,
                                   load_model(ranks.comm(), settings, 0, admit, on_exploring));
    model.state_->dynamics->goal = settings.goal;
    return model;
  });
}

}  // namespace dist
