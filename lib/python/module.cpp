// The extension behind the package pydist, which checks shapes and types before it calls this.

#include <dist/mpi.hpp>

#include "learn/service/settings.hpp"
#include "markov/service/settings.hpp"
#include "python/checks.hpp"
#include "python/controllers.hpp"
#include "python/frames.hpp"
#include "python/models.hpp"

namespace pydist {
namespace {

dist::Communicator communicator_with(MPI_Fint handle) {
  int is_running = 0;
  MPI_Initialized(&is_running);
  if (is_running == 0) {
    throw dist::BadInput(
        "comm: MPI is not running\n  fix: build pydist and mpi4py with the same MPI library");
  }
  const py::gil_scoped_release released;
  return dist::communicator_of(MPI_Comm_f2c(handle));
}

// Every rank's bytes.
std::vector<py::bytes> allgather(const dist::Communicator& comm, std::string_view mine) {
  const auto [sizes, joined] = LongCall().run([&] {
    const std::array size{mine.size()};
    return std::pair{comm.allgather(std::span(size)), comm.allgather(std::span(mine))};
  });
  std::vector<py::bytes> all;
  for (std::size_t start = 0; const std::size_t size : sizes) {
    all.emplace_back(joined.data() + start, size);
    start += size;
  }
  return all;
}

// A solution keeps the function, and may be copied, used and dropped without the GIL.
dist::StagePayoffs stage_payoffs_from(const py::object& function) {
  const std::shared_ptr<py::object> kept(new py::object(function), [](const py::object* dropped) {
    const py::gil_scoped_acquire acquired;
    delete dropped;
  });
  return [kept](std::int64_t stage) {
    const py::gil_scoped_acquire acquired;
    try {
      const auto table = (*kept)(stage).cast<Array<double>>();
      return std::vector(table.begin(), table.end());
    } catch (py::error_already_set& error) {
      // So that the other ranks raise a ValueError too.
      if (error.matches(PyExc_ValueError)) throw dist::BadInput(py::str(error.value()));
      throw;
    }
  };
}

// Options are read apart from the call that takes them, so that the ranks can agree on a fault.
dist::SolveOptions solve_options(const py::dict& given) {
  dist::SolveOptions options;
  Keywords keys(given);
  keys.take_fields(dist::problem::SolveFields::all(), options);
  keys.take("init", options.init);
  keys.take("ranks", options.ranks);
  keys.take("init_file", options.init_file);
  keys.take("terminal_values", options.terminal_values);
  keys.take("terminal_values_file", options.terminal_values_file);
  py::object stage_payoffs;
  keys.take("stage_payoffs", stage_payoffs);
  if (stage_payoffs) options.stage_payoffs = stage_payoffs_from(stage_payoffs);
  keys.refuse_others();
  return options;
}

dist::Solution solve(const dist::Model& model,
                     const std::optional<std::variant<Moves, Array<std::int32_t>>>& policy,
                     dist::SolveOptions options) {
  LongCall call;
  options.should_stop = call.stop_check();
  return call.run([&] {
    if (!policy) return dist::solve(model, options);
    if (policy->index() == 0)
      return dist::evaluate(model, controller_from(std::get<0>(*policy)), options);
    return dist::evaluate(model, std::get<1>(*policy), options);
  });
}

template <auto method>
auto array_from(const dist::Solution& solution) {
  return array_of(LongCall().run([&] { return (solution.*method)(); }));
}

py::object distribution_of(const dist::Solution& solution) {
  LongCall call;
  return array_of(call.run([&] { return solution.distribution(call.stop_check()); }));
}

struct Features {
  std::int64_t width = 0;
  Array<double> values;
  Array<std::int64_t> starts;
  Array<std::int32_t> columns;
  std::shared_ptr<Frame> frame;

  dist::Features view() const {
    return {width, values, starts, columns, frame ? &frame->view : nullptr};
  }
};

dist::TrainOptions train_options(const py::dict& given) {
  dist::TrainOptions options;
  Keywords keys(given);
  keys.take_fields(dist::problem::TrainFields::all(), options);
  keys.take("seed", options.seed);
  keys.take("l2_path", options.l2_path);
  keys.take("l1_path", options.l1_path);
  keys.take("row_weights", options.row_weights);
  keys.take("offset", options.offset);
  keys.take("ranks", options.ranks);
  keys.refuse_others();
  return options;
}

dist::Fit train(const Features& rows, const Array<double>& labels,
                std::vector<std::string> class_names, dist::TrainOptions options,
                const dist::Fit* init, const dist::Communicator& comm) {
  LongCall call;
  options.init = init;
  options.class_names = std::move(class_names);
  options.should_stop = call.stop_check();
  return call.run([&] { return dist::train(rows.view(), labels, options, comm); });
}

// All that predict() and a warm start read.
dist::Fit linear_model(std::vector<double> classes, const Array<double>& weights,
                       std::vector<double> intercept, bool has_log_link) {
  return {.classes = std::move(classes),
          .weights = {weights.begin(), weights.end()},
          .intercept = std::move(intercept),
          .has_log_link = has_log_link};
}

py::tuple predict_file(const dist::Predictor& predictor, const std::string& path,
                       const std::vector<std::pair<std::string, std::string>>& keys) {
  LongCall call;
  dist::Predictions found = call.run(
      [&] { return predictor.predict(path, {keys.begin(), keys.end()}, call.stop_check()); });
  return py::make_tuple(array_of(std::move(found.values)), array_of(std::move(found.probabilities)),
                        found.warnings);
}

void bind_solver(py::module_& module) {
  py::class_<dist::SolveOptions>(module, "SolveOptions")
      .def(py::init(&solve_options), py::keep_alive<1, 2>());
  pickled_class<dist::Solution>(module, "Solution")
      .def_property_readonly("warnings", &dist::Solution::warnings)
      .def_property_readonly("value", &dist::Solution::value)
      .def_property_readonly("error_bound", &dist::Solution::error_bound)
      .def_property_readonly("gain", &dist::Solution::gain)
      .def_property_readonly("iterations", &dist::Solution::iterations)
      .def_property_readonly("stages", &dist::Solution::stages)
      .def("values", array_from<&dist::Solution::values>)
      .def("gains", array_from<&dist::Solution::gains>)
      .def("policy", array_from<&dist::Solution::policy>)
      .def("q_values", array_from<&dist::Solution::q_values>)
      .def("choice_probabilities", array_from<&dist::Solution::choice_probabilities>)
      .def("reached",
           [](const dist::Solution& solution) {
             return fields_of(LongCall().run([&] { return solution.reached(); }));
           })
      .def("distribution", distribution_of);
  module.def("solve", solve);
}

void bind_trainer(py::module_& module) {
  py::class_<Features>(module, "Features")
      .def(py::init(
          [](std::shared_ptr<Frame> frame) { return Features{.frame = std::move(frame)}; }))
      .def(py::init<std::int64_t, Array<double>>())
      .def(py::init<std::int64_t, Array<double>, Array<std::int64_t>, Array<std::int32_t>>());
  py::class_<dist::TrainOptions>(module, "TrainOptions")
      .def(py::init(&train_options), py::keep_alive<1, 2>());
  py::class_<dist::Fit>(module, "Fit")
      .def(py::init(&linear_model))
      .def_readonly("warnings", &dist::Fit::warnings)
      .def_readwrite("encoding", &dist::Fit::encoding)
      .def_readonly("classes", &dist::Fit::classes)
      .def_property_readonly("weights", [](const dist::Fit& fit) { return array_of(fit.weights); })
      .def_readonly("intercept", &dist::Fit::intercept)
      .def_readonly("objective", &dist::Fit::objective)
      .def_readonly("gap", &dist::Fit::gap)
      .def_readonly("gap_is_proven", &dist::Fit::gap_is_proven)
      .def_readonly("epochs", &dist::Fit::epochs)
      .def_readonly("has_log_link", &dist::Fit::has_log_link)
      .def_readwrite("had_offsets", &dist::Fit::had_offsets)
      .def_readonly("cv_loss", &dist::Fit::cv_loss)
      .def_readonly("cv_losses", &dist::Fit::cv_losses)
      .def_readonly("l2", &dist::Fit::l2)
      .def_readonly("l1", &dist::Fit::l1)
      .def("predict", [](const dist::Fit& fit, const Features& rows, const Array<double>& offset) {
        return array_of(LongCall().run([&] { return fit.predict(rows.view(), offset); }));
      });
  module.def("train", train);
  pickled_class<dist::Predictor>(module, "Predictor")
      .def_static("read", &dist::Predictor::read, py::call_guard<py::gil_scoped_release>())
      .def_property_readonly("classes", &dist::Predictor::classes)
      .def("predict", predict_file);
}

}  // namespace
}  // namespace pydist

PYBIND11_MODULE(_core, module) {
  namespace py = pybind11;
  module.attr("__version__") = PYDIST_VERSION;
  auto& not_converged =
      py::register_exception<dist::NotConverged>(module, "NotConverged", PyExc_RuntimeError);
  not_converged.attr("__module__") = "pydist";
  not_converged.attr("__doc__") =
      "The input is sound, and no answer within the tolerance was found.";
  py::register_exception_translator([](std::exception_ptr error) {  // NOLINT(performance-*)
    try {
      if (error) std::rethrow_exception(error);
    } catch (const dist::BadInput& bad) {
      PyErr_SetString(PyExc_ValueError, bad.what());
    } catch (const dist::Interrupted&) {
      PyErr_SetNone(PyExc_KeyboardInterrupt);  // on another rank
    }
  });
  py::class_<dist::Communicator>(module, "Communicator")
      .def(py::init<>())
      .def(py::init(&pydist::communicator_with))
      .def_property_readonly("rank", &dist::Communicator::rank)
      .def_property_readonly("size", &dist::Communicator::size)
      .def("allgather", pydist::allgather)
      .def("take_warnings", &dist::Communicator::take_warnings);
  pydist::bind_arrays(module);
  pydist::bind_models(module);
  pydist::bind_solver(module);
  pydist::bind_checks(module);
  pydist::bind_trainer(module);
  pydist::bind_frames(module);
}
