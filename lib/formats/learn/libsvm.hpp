#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/learn/rows.hpp"

namespace dist::formats {

// Parses lines of the form `LABEL [qid:N] INDEX:VALUE ... [# comment]`. `lines` ends in '\n', and
// lies at `offset` in the file `path`, which is opened only to find the line of an error.
void parse_libsvm(std::string_view lines, const std::string& path, std::int64_t offset,
                  RowSink& sink);

// Part `part` of `parts` of a plain or gzipped file.
void read_libsvm(const std::string& path, int part, int parts, RowSink& sink);

}  // namespace dist::formats
