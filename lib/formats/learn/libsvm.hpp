#pragma once

#include <string>

#include "formats/learn/rows.hpp"

namespace dist::formats {

// Part `part` of `parts` of a plain or gzipped file, whose lines have the form
// `LABEL [qid:N] INDEX:VALUE ... [# comment]`.
void read_libsvm(const std::string& path, int part, int parts, RowSink& sink);

}  // namespace dist::formats
