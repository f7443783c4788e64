// The records are those of PKWARE's APPNOTE, always in their ZIP64 form.

#include "learn/data/npz_writer.hpp"

#include <zlib.h>

#include "formats/numpy/npy.hpp"

namespace dist::formats {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U16 zip64_version = 45;
constexpr U16 zip64_extra = 1;
constexpr U32 see_zip64 = 0xFFFF'FFFF;
constexpr U16 first_of_1980 = 0x21;

template <class... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
  return bytes;
}

// What a local header and its entry in the directory have in common: the version needed, flags,
// method, time, date, CRC, both sizes, and the lengths of the name and the extra field.
std::string member_fields(const std::string& name, U32 crc, U16 extra_bytes) {
  return packed(zip64_version, U16{0}, U16{0}, U16{0}, first_of_1980, crc, see_zip64, see_zip64,
                static_cast<U16>(name.size()), extra_bytes);
}

std::string local_header(const std::string& name, U32 crc, U64 size) {
  return "PK\3\4" + member_fields(name, crc, 20) + name + packed(zip64_extra, U16{16}, size, size);
}

}  // namespace

void write_npz(SharedOutput& output, const std::vector<NpzArray>& arrays) {
  U64 written = 0;  // this and the CRC are known to rank 0 alone, which writes the frames
  U32 crc = 0;
  output.observer = [&](ConstBytes bytes) {
    if (bytes.empty()) return;  // zlib would start a new CRC
    written += bytes.size();
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  std::string directory;
  for (const NpzArray& array : arrays) {
    const std::string name = array.name + ".npy";
    const U64 header_at = written;
    output.append_once(local_header(name, 0, 0));
    const U64 data_at = written;
    crc = 0;
    output.append_once(npy_header(array.dtype, array.shape));
    array.append_elements();
    const U64 size = written - data_at;
    output.overwrite(header_at, bytes_of(local_header(name, crc, size)));
    // After the common fields: the comment's length, the disk, two attributes, and the offset.
    directory += "PK\1\2" + packed(zip64_version) + member_fields(name, crc, 28) +
                 packed(U16{0}, U16{0}, U16{0}, U32{0}, see_zip64) + name +
                 packed(zip64_extra, U16{24}, size, size, header_at);
  }
  output.observer = nullptr;
  const U64 size = directory.size();
  const auto members = static_cast<U16>(arrays.size());
  output.append_once(directory);
  output.append_once("PK\6\6" + packed(U64{44}, zip64_version, zip64_version, U32{0}, U32{0},
                                       U64{members}, U64{members}, size, written));
  output.append_once("PK\6\7" + packed(U32{0}, written + size, U32{1}));
  output.append_once("PK\5\6" +
                     packed(U16{0}, U16{0}, members, members, see_zip64, see_zip64, U16{0}));
}

}  // namespace dist::formats
