#include "formats/learn/share.hpp"

#include "collective/collective.hpp"
#include "core/files.hpp"
#include "core/machine.hpp"
#include "formats/learn/table.hpp"
#include "formats/text/pieces.hpp"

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

// Collective. Gives every rank the reading of each table, with the rows of all ranks.
void share_readings(Comm& comm, const DataFiles& files, const InputForm& form, RowSink& sink) {
  if (!form) return;
  std::vector<std::int64_t> rows(files.paths.size());
  agree(comm, [&] {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      // A rank that has no rows still learns the layout.
      if (comm.rank() < files.first_reader) {
        read_table(files.paths[i], *form, files.options, 0, 0, sink);
      }
      rows[i] = sink.readings[i].rows;
    }
  });
  allreduce(comm, std::span(rows), Sum{});
  for (std::size_t i = 0; i < rows.size(); ++i) sink.readings[i].rows = rows[i];
}

void read_files(const DataFiles& files, const InputForm& form, int part, int parts, int sharers,
                Share& share) {
  RowSink& sink = share.sink;
  double bytes_of_share = 0;
  for (const std::string& path : files.paths) {
    bytes_of_share += static_cast<double>(InputFile(path).size()) / parts;
  }
  double done = 0;
  double next_estimate = 1;
  std::int64_t counted_rows = 0;
  std::int64_t counted_entries = 0;
  sink.after_chunk = [&](std::int64_t bytes) {
    files.check_for_stop();
    share.rows_by_file[sink.file] += sink.examples.size() - counted_rows;
    share.entries += std::ssize(sink.examples.entries) - counted_entries;
    if (files.count_only) sink.take_examples();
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
    read_rows(path, form, files.options, part, parts, sink);
    ++sink.file;
  }
}

}  // namespace

Share read_share(Comm& comm, const DataFiles& files, const InputForm& form,
                 const std::function<RowSink()>& make_sink) {
  Share share = read_pieces(comm, [&](bool follows_quotes) {
    Share mine{make_sink(), std::vector<std::int64_t>(files.paths.size())};
    mine.sink.follows_quotes = follows_quotes;
    if (comm.rank() < files.first_reader) return mine;
    read_files(files, form, comm.rank() - files.first_reader, comm.size() - files.first_reader,
               comm.ranks_on_my_node(), mine);
    return mine;
  });
  share.sink.after_chunk = [](std::int64_t) {};
  share.sink.keys = {};
  const std::int64_t most_rows = allreduce(comm, std::ranges::max(share.rows_by_file), Max{});
  agree(comm, [&] {
    if (most_rows > 0) return;
    throw InputError(files.paths.front(), "there are no rows", "check the path");
  });
  share_readings(comm, files, form, share.sink);
  return share;
}

}  // namespace dist::formats
