#pragma once

#include <optional>
#include <string>

#include "formats/learn/columns.hpp"
#include "formats/learn/rows.hpp"

namespace dist::formats {

// Of a model's input: the columns of a table, or nothing for LIBSVM.
using InputForm = std::optional<TableColumns>;

// By its first lines, and else by its name. Nothing if each line is a single word.
std::optional<bool> is_table(const std::string& path, const TableOptions& options);

// Part `part` of `parts` of one file, which must be of the given form.
void read_rows(const std::string& path, const InputForm& form, const DataOptions& options, int part,
               int parts, RowSink& sink);

}  // namespace dist::formats
