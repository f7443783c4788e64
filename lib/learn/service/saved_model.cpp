#include "learn/service/saved_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "learn/data/weights_file.hpp"
#include "learn/service/settings.hpp"
#include "parallel/collective/agree.hpp"
#include "runner/record/folder.hpp"

namespace dist::problem {
namespace {

using record::Value;

constexpr int model_format = 2;
constexpr std::string_view model_file = "model.json";
constexpr std::string_view dense_file = "weights.npy";
constexpr std::string_view sparse_file = "weights.npz";
constexpr std::string_view named_file = "weights.csv";

Value classes_value(const std::vector<std::string>& classes) {
  if (!formats::are_numbers(classes)) return classes;
  Value numbers = Value::list();
  for (const std::string& name : classes) {
    const std::optional<std::int64_t> whole = formats::parse_integer(name);
    numbers.push(whole ? Value(*whole) : Value(formats::parse_number(name)));
  }
  return numbers;
}

std::vector<std::string> texts_of(const Value& list) {
  std::vector<std::string> texts;
  for (const Value& item : list.items()) {
    texts.push_back(item.is_number() ? formats::plain_spelling(item.number()) : item.text());
  }
  return texts;
}

Value table_value(const formats::TableColumns& form, const std::vector<double>& fill) {
  Value encoding = Value::list();
  auto mean = fill.begin();
  for (const formats::Encoding::Column& column : form.encoding.columns) {
    encoding.push(
        column.is_category
            ? Value::object(
                  {{"kind", "category"}, {"levels", column.levels}, {"listed", column.is_listed}})
            : Value::object(
                  {{"kind", "number"}, {"mean", *mean++}, {"indicator", column.has_indicator}}));
  }
  return Value::object({{"columns", form.names},
                        {"label", form.label_name},
                        {"label_position", form.label_position},
                        {"ignored", form.ignored},
                        {"offset", form.offset_name},
                        {"offset_position", form.offset_position},
                        {"decimal", form.has_decimal_comma ? "," : "."},
                        {"missing", form.missing},
                        {"normalized", form.encoding.is_normalized},
                        {"hash_bits", form.encoding.hash_bits},
                        {"encoding", std::move(encoding)}});
}

std::string_view weights_file_of(const learn::Model& model) {
  return formats::is_too_wide_for_npy(model) ? sparse_file : dense_file;
}

Value model_value(const learn::Model& piece, const formats::InputForm& form) {
  Value json = Value::object({{"format", model_format},
                              {"loss", piece.loss->name()},
                              {"classes", classes_value(piece.classes)},
                              {"features", piece.width},
                              {"weights", weights_file_of(piece)},
                              {"intercept", piece.intercept}});
  if (form) json.set("table", table_value(*form, piece.fill));
  return json;
}

// Nothing if the fields do not fit together. Adds the columns' means to the model.
std::optional<formats::TableColumns> table_from(const Value& table, learn::Model& model) {
  formats::TableColumns form{.label_position = table["label_position"].integer(-1),
                             .names = texts_of(table["columns"]),
                             .label_name = table["label"].text(),
                             .has_decimal_comma = table["decimal"].text() == ",",
                             .missing = texts_of(table["missing"])};
  for (const Value& position : table["ignored"].items()) form.ignored.push_back(position.integer());
  if (!table["offset_position"].is_null()) {
    form.offset_position = table["offset_position"].integer(-1);
    form.offset_name = table["offset"].text();
  }
  formats::Encoding& encoding = form.encoding;
  // A model without this field took every level as it was written, and still does.
  encoding.is_normalized = table["normalized"].boolean();
  const std::int64_t hash_bits = table["hash_bits"].integer();
  if (hash_bits < 0 || hash_bits > 30) return std::nullopt;
  encoding.hash_bits = static_cast<int>(hash_bits);
  for (const Value& column : table["encoding"].items()) {
    const bool is_category = column["kind"].text() == "category";
    if (!is_category && !column["mean"].is_number()) return std::nullopt;
    if (!is_category) model.fill.push_back(column["mean"].number());
    encoding.columns.push_back({is_category, !is_category && column["indicator"].boolean(),
                                is_category ? texts_of(column["levels"]) : texts_of({}),
                                column["listed"].boolean() || !encoding.is_normalized});
  }
  // In format 1, every column is a number.
  if (table["encoding"].is_null() && model.width <= formats::max_dense_weights) {
    encoding.columns.resize(model.width);
    encoding.takes_missing = false;
  }
  form.features = std::ssize(encoding.columns);
  const bool offset_fits =
      !form.offset_position || (model.loss->has_log_link() && 0 <= *form.offset_position &&
                                *form.offset_position <= form.features + std::ssize(form.ignored));
  const bool fits = offset_fits && encoding.width() == model.width && 0 <= form.label_position &&
                    form.label_position <= form.features &&
                    (form.names.empty() || std::ssize(form.names) == form.features);
  return fits ? std::optional{std::move(form)} : std::nullopt;
}

SavedModel model_from(const Value& json, const std::string& path) {
  const auto require = [&](bool holds, std::string_view field) {
    if (holds) return;
    throw InputError(path, fmt::format("`{}` is missing or does not fit the rest", field),
                     "use the file as ps-train wrote it");
  };
  const std::optional<const learn::Loss*> loss = loss_kind().parse(json["loss"].text());
  require(loss.has_value(), "loss");
  SavedModel saved{.model = {.loss = *loss,
                             .classes = texts_of(json["classes"]),
                             .width = json["features"].integer()},
                   .json = record::to_json(json)};
  learn::Model& model = saved.model;
  require(model.loss->labels() == learn::Labels::numbers ? model.classes.empty()
                                                         : model.classes.size() >= 2,
          "classes");
  require(model.width > 0, "features");
  for (const Value& item : json["intercept"].items()) {
    require(item.is_number(), "intercept");
    model.intercept.push_back(item.number());
  }
  require(std::ssize(model.intercept) == model.outputs(), "intercept");
  if (json["table"].is_null()) return saved;
  saved.form = table_from(json["table"], model);
  require(saved.form.has_value(), "table");
  return saved;
}

}  // namespace

void write_model(Comm& comm, const std::string& folder, const learn::Model& piece,
                 const formats::InputForm& form) {
  const std::string_view weights_file = weights_file_of(piece);
  (weights_file == sparse_file ? formats::write_weights_npz : formats::write_weights_npy)(
      comm, record::path_in(folder, weights_file), piece);
  if (form) {
    formats::write_weights_csv(comm, record::path_in(folder, named_file), piece,
                               {form->encoding, form->shown_names()});
  }
  on_first_rank(comm, [&] {
    record::write_json(record::path_in(folder, model_file), model_value(piece, form));
  });
}

SavedModel read_model(const std::string& path, int part, int parts) {
  const std::string folder =
      path.ends_with(model_file) ? path.substr(0, path.size() - model_file.size()) + "." : path;
  const std::string json_path = record::path_in(folder, model_file);
  const Value json =
      is_folder(folder) ? record::read_stored_json(json_path, model_format) : Value();
  if (json.is_null()) {
    throw InputError(path, "there is no model.json here",
                     "give the folder of a ps-train run that has ended; in a sweep, of one point");
  }
  SavedModel saved = model_from(json, json_path);
  if (json["weights"].text() == sparse_file) {
    formats::read_weights_npz(record::path_in(folder, sparse_file), part, parts, saved.model);
  } else {
    formats::read_weights_npy(record::path_in(folder, dense_file), part, parts, saved.model);
  }
  return saved;
}

std::string model_json(const learn::Model& model, const formats::InputForm& form) {
  return record::to_json(model_value(model, form));
}

SavedModel parse_model_json(const std::string& json) {
  return model_from(record::parse_json(json, model_file), std::string(model_file));
}

}  // namespace dist::problem
