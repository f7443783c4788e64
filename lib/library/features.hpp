#pragma once

#include <dist/train.hpp>

#include "core/partition.hpp"
#include "formats/learn/narrow_columns.hpp"
#include "learn/examples.hpp"

namespace dist::library {

// Refuses arrays that do not fit each other.
std::int64_t count_rows(const Features& rows);

// With targets of 0. Standardised dense columns keep every digit until their mean is subtracted.
learn::Examples examples_of(const Features& rows, Range share, bool keeps_dense,
                            formats::NarrowColumns& narrow);

}  // namespace dist::library
