#include <filesystem>

#include "library/keys.hpp"
#include "library/model.hpp"
#include "parallel/collective/collective.hpp"

namespace dist {
namespace {

// Collective. Ranks may have their own copies, by any path. The reader tells of one that is absent.
void require_same_file(Comm& comm, const std::string& path) {
  if (comm.size() == 1) return;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (allreduce(comm, error ? 1 : 0, Max{}) == 1) return;
  library::require_same(comm, "the model's files", std::to_string(size));
}

}  // namespace

Model library::load(const problem::Settings& settings, std::uint64_t seed,
                    const Communicator& communicator, const StopCheck& should_stop,
                    const problem::OnExploring& on_explored) {
  Call call(should_stop);
  return call.run([&] {
    Ranks ranks(communicator);
    const auto pause = [&] { call.throw_if_stopped(); };
    const auto admit = [&](const mdp::ModelSize& whole, double reading_bytes) {
      pause();  // a long table comes here again and again
      admit_if_it_fits(ranks.comm(), settings)(whole, reading_bytes);
    };
    const auto on_exploring = [&](std::int64_t states) {
      pause();
      if (on_explored) call.call_back([&] { on_explored(states); });
    };
    return publish(ranks.comm(), communicator,
                   load_model(ranks.comm(), settings, seed, admit, on_exploring, pause),
                   {.path = settings.path, .goal = settings.goal});
  });
}

Model Model::read(const std::string& path, const FileKeys& keys, const Communicator& comm,
                  const StopCheck& should_stop,
                  const std::function<void(std::int64_t)>& on_explored) {
  problem::Settings settings;
  library::Call().run([&] {
    library::Ranks ranks(comm);
    agree(ranks.comm(), [&] {
      config::Schema schema;
      settings.declare(schema);
      library::assign_keys(schema, keys, library::model_file_keys);
    });
    library::require_same(ranks.comm(), "the keys", library::text_of(keys));
    require_same_file(ranks.comm(), path);
  });
  settings.path = path;
  return library::load(settings, 0, comm, should_stop, on_explored);
}

}  // namespace dist
