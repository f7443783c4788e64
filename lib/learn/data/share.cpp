#include "learn/data/share.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "formats/text/pieces.hpp"
#include "parallel/collective/collective.hpp"

namespace dist::formats {
namespace {

// Makes room for the whole share from what its first chunks held, since growing would copy it all.
void make_room(learn::Examples& examples, double growth, int sharers) {
  const auto scaled = [&](std::size_t size) {
    return static_cast<std::size_t>(static_cast<double>(size) * growth);
  };
  const std::size_t entries = scaled(examples.entries.size());
  const std::size_t dense_values = scaled(examples.dense_values.size());
  const std::size_t rows = scaled(examples.targets.size());
  const std::size_t residues = scaled(examples.residues.size());
  require_memory(static_cast<double>(8 * entries + 4 * residues + 8 * dense_values + 16 * rows),
                 "a rank's share of the rows", sharers);
  examples.entries.reserve(entries);
  examples.residues.reserve(residues);
  examples.dense_values.reserve(dense_values);
  examples.starts.reserve(rows);
  examples.targets.reserve(rows);
}

// Has the kernel provide the pages for about `count` more items in one call, which costs far less
// than a fault for each.
template <class T>
void populate_next(std::vector<T>& items, std::size_t count) {
#ifdef MADV_POPULATE_WRITE
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* first = items.data() + items.size();
  std::size_t bytes = std::min(count, items.capacity() - items.size()) * sizeof(T);
  if (std::align(page, page, first, bytes) != nullptr) madvise(first, bytes, MADV_POPULATE_WRITE);
#endif
}

void read_files(const DataFiles& files, const InputForm& form, int sharers, Share& share,
                std::span<std::int64_t> rows_by_file) {
  RowSink& sink = share.sink;
  double bytes_of_share = 0;
  for (const std::string& path : files.paths) {
    bytes_of_share += static_cast<double>(InputFile(path).size()) / sink.piece.parts;
  }
  double done = 0;
  double next_estimate = 1;
  std::int64_t counted_rows = 0;
  std::int64_t counted_entries = 0;
  sink.after_chunk = [&](std::int64_t bytes) {
    files.check_for_stop();
    rows_by_file[sink.file] += sink.examples.size() - counted_rows;
    const std::int64_t new_entries = std::ssize(sink.examples.entries) - counted_entries;
    share.entries += new_entries;
    if (files.count_only) sink.take_examples();
    populate_next(sink.examples.entries, new_entries);
    populate_next(sink.examples.residues, new_entries);
    counted_rows = sink.examples.size();
    counted_entries = std::ssize(sink.examples.entries);
    if (counted_rows > std::numeric_limits<std::int32_t>::max()) {
      throw InputError(files.paths[sink.file], "a rank has over 2 billion rows", "use more ranks");
    }
    done += static_cast<double>(bytes);
    if (done < next_estimate) return;
    // A gzipped file outlasts its size; its room then doubles.
    next_estimate = done < bytes_of_share ? 1.05 * bytes_of_share : 2 * done;
    make_room(sink.examples, 1.1 * next_estimate / done, sharers);
  };
  for (const std::string& path : files.paths) {
    read_rows(path, form, files.options, sink);
    ++sink.file;
  }
}

}  // namespace

Share read_share(Comm& comm, const DataFiles& files, const InputForm& form,
                 const std::function<RowSink()>& make_sink) {
  const int part = comm.rank() - files.first_reader;
  std::vector<std::int64_t> rows;  // by file
  Share share = read_pieces(comm, [&](bool follows_quotes) {
    Share mine{make_sink()};
    mine.sink.piece = {std::max(part, 0), comm.size() - files.first_reader, follows_quotes};
    rows.assign(files.paths.size(), 0);
    if (part < 0) mine.sink.most_rows = 0;  // such a rank still learns the layout of a table
    if (part >= 0 || form) read_files(files, form, comm.ranks_on_my_node(), mine, rows);
    return mine;
  });
  share.sink.after_chunk = [](std::int64_t) {};
  share.sink.keys = {};
  std::vector<std::int64_t> before = rows;
  std::vector<std::int64_t> totals = rows;
  exscan(comm, std::span(before), Sum{}, 0);
  allreduce(comm, std::span(totals), Sum{});
  for (std::size_t file = 0; file < rows.size(); ++file) {
    const std::int64_t first = std::exchange(share.rows, share.rows + totals[file]) + before[file];
    share.row_numbers.push_back({first, first + rows[file]});
    if (form) share.sink.readings[file].rows = totals[file];
  }
  if (share.rows > 0) return share;
  throw AgreedError(InputError(files.paths.front(), "there are no rows", "check the path"));
}

}  // namespace dist::formats
