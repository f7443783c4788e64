#include "library/archive.hpp"

#include <dist/error.hpp>
#include <span>

#include "base/files.hpp"

namespace dist::library {
namespace {

std::uint64_t checksum_of(std::string_view bytes) {
  return checksum(std::as_bytes(std::span(bytes)));
}

[[noreturn]] void refuse_bytes() {
  throw BadInput(
      "the bytes are damaged, hold another kind of object, or come from a later release\n"
      "  fix: give them just as to_bytes() returned them");
}

}  // namespace

std::string Writer::finish() && {
  put(checksum_of(bytes_));
  return std::move(bytes_);
}

Reader::Reader(std::string_view kind, std::string_view bytes) {
  constexpr std::size_t trailer = sizeof(std::uint64_t);
  if (!bytes.starts_with(kind) || bytes.size() < kind.size() + trailer) refuse_bytes();
  left_ = bytes.substr(bytes.size() - trailer);
  bytes.remove_suffix(trailer);
  if (next<std::uint64_t>() != checksum_of(bytes)) refuse_bytes();
  left_ = bytes.substr(kind.size());
}

const char* Reader::take(std::size_t count) {
  if (count > left_.size()) refuse_bytes();
  const char* const start = left_.data();
  left_.remove_prefix(count);
  return start;
}

}  // namespace dist::library
