#include <fmt/core.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/partition.hpp"
#include "base/strings.hpp"
#include "formats/numpy/npy.hpp"
#include "formats/text/lines.hpp"
#include "parallel/collective/agree.hpp"
#include "parallel/collective/allgather.hpp"

namespace dist::formats {
namespace {

constexpr std::string_view suffix = ".npy";
constexpr std::uint64_t best_deflate_ratio = 1032;
constexpr std::int64_t piece_bytes = 256 << 10;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const std::string& path) {
  Archive archive(zip_open(InputFile(path).path().c_str(), ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    throw InputError(path, "is not a .npz file, or is cut off",
                     "copy it again, or write it with numpy.savez");
  }
  return archive;
}

class MemberBytes : public ByteSource {
 public:
  MemberBytes(const std::string& path, std::string_view array)
      : name_(fmt::format("{}[{}]", path, array)), archive_(open_archive(path)) {
    const std::string member = std::string(array).append(suffix);
    if (zip_stat(archive_.get(), member.c_str(), 0, &facts_) != 0)
      refuse(zip_strerror(archive_.get()));
    const auto file_bytes = static_cast<std::uint64_t>(InputFile(path).size());
    if (facts_.comp_size > file_bytes ||
        facts_.size > facts_.comp_size * (is_stored() ? 1 : best_deflate_ratio)) {
      refuse("it claims more bytes than the file can hold");
    }
    rewind();
  }

  const std::string& name() const override { return name_; }
  std::int64_t size() const override { return static_cast<std::int64_t>(facts_.size); }

  void read_at(std::int64_t offset, std::span<std::byte> bytes) override {
    seek(offset);
    read(bytes);
    // libzip compares the CRC when a read meets the end.
    std::byte beyond{};
    if (position_ == size() && zip_fread(member_.get(), &beyond, 1) < 0) {
      refuse(zip_file_strerror(member_.get()));
    }
  }

  bool is_stored() const { return facts_.comp_method == ZIP_CM_STORE; }

  uLong crc_of(Range range) {
    std::vector<std::byte> piece;
    uLong crc = 0;
    for (seek(range.begin); position_ < range.end;) {
      piece.resize(std::min(range.end - position_, piece_bytes));
      read(piece);
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
    }
    return crc;
  }

  void check_crc(uLong crc) const {
    if (crc != facts_.crc) refuse("CRC error");
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(name_, fmt::format("cannot unpack: {}", cause),
                     "copy or write the file again");
  }

  void rewind() {
    member_.reset(zip_fopen_index(archive_.get(), facts_.index, 0));
    if (!member_) refuse(zip_strerror(archive_.get()));
    position_ = 0;
  }

  void seek(std::int64_t offset) {
    if (offset == position_) return;
    if (is_stored()) {
      if (zip_fseek(member_.get(), offset, SEEK_SET) != 0) refuse(zip_file_strerror(member_.get()));
      position_ = offset;
      return;
    }
    if (offset < position_) rewind();
    std::vector<std::byte> dropped;
    while (position_ < offset) {
      dropped.resize(std::min(offset - position_, piece_bytes));
      read(dropped);
    }
  }

  void read(std::span<std::byte> bytes) {
    const zip_int64_t count = zip_fread(member_.get(), bytes.data(), bytes.size());
    if (count < 0) refuse(zip_file_strerror(member_.get()));
    if (count < std::ssize(bytes)) refuse("it is cut off");
    position_ += count;
  }

  std::string name_;
  Archive archive_;
  zip_stat_t facts_{};
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member_{nullptr, zip_fclose};
  std::int64_t position_ = 0;
};

}  // namespace

NpzArchive::NpzArchive(std::string path) : path_(std::move(path)) {
  const Archive archive = open_archive(path_);
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* member = zip_get_name(archive.get(), i, 0);
    const std::string_view name = member != nullptr ? member : "";
    if (name.ends_with(suffix)) names_.emplace_back(name.substr(0, name.size() - suffix.size()));
  }
}

bool NpzArchive::contains(std::string_view name) const {
  return std::ranges::find(names_, name) != names_.end();
}

StoredArray NpzArchive::open(std::string_view name) const {
  if (!contains(name)) {
    throw InputError(path_,
                     fmt::format("has no array {}; it holds {}", in_quotes(name),
                                 in_quotes(joined(names_, ", "))),
                     "see docs/model-formats.md for the arrays of each layout");
  }
  return open_npy(std::make_unique<MemberBytes>(path_, name));
}

void check_stored_arrays(Comm& comm, const std::string& path) {
  if (comm.size() == 1) return;
  const NpzArchive archive = agree(comm, [&] { return NpzArchive(path); });
  for (const std::string& name : archive.names()) {
    MemberBytes member = agree(comm, [&] { return MemberBytes(path, name); });
    if (!member.is_stored()) continue;
    const auto share = [&](int rank) { return block_of(member.size(), rank, comm.size()); };
    const auto crcs =
        allgather(comm, agree(comm, [&] { return member.crc_of(share(comm.rank())); }));
    uLong whole = 0;
    for (int rank = 0; rank < comm.size(); ++rank) {
      whole = crc32_combine(whole, crcs[rank], share(rank).size());
    }
    agree(comm, [&] { member.check_crc(whole); });
  }
}

}  // namespace dist::formats
