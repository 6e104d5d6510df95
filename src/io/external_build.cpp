// A merge sort: runs that fit in memory are sorted and spilt, and then merged into the encoder.
#include "io/external_build.hpp"

#include "io/atomic_file.hpp"
#include "io/bitif_file.hpp"
#include "io/scratch_file.hpp"
#include "sparse/build_steps.hpp"

namespace modeweave::detail {
namespace {

class SourcePart final : public EntrySource {
 public:
  SourcePart(const EntrySource& whole, std::uint64_t begin, std::uint64_t end)
      : whole_(whole), begin_(begin) {
    size = end - begin;
  }
  void read(std::uint64_t first, Batch& batch) const override {
    whole_.read(begin_ + first, batch);
  }

 private:
  const EntrySource& whole_;
  std::uint64_t begin_;
};

// Yields the records of consecutive sorted runs by key, and equal keys in the order of their input.
template <std::size_t Words>
class Merge {
 public:
  Merge(const ScratchFile& file, std::uint64_t run_records, std::uint64_t buffer_records)
      : file_(file) {
    const std::uint64_t total = file.size() / sizeof(Record<Words>);
    const std::size_t count = ceil_div(total, run_records);
    runs_.reserve(count);
    for (std::uint64_t first = 0; first < total; first += run_records) {
      Run& run = runs_.emplace_back(Run{first, std::min(total, first + run_records)});
      run.buffer.resize(std::max<std::uint64_t>(buffer_records / count, 64));
      refill(run);
      heap_.push_back({run.buffer[0].key, &run});
    }
    std::ranges::sort(heap_, comes_first);
  }

  [[nodiscard]] bool done() const { return heap_.empty(); }
  [[nodiscard]] const Key<Words>& next_key() const { return heap_[0].key; }

  double take_value() {
    Run& run = *heap_[0].run;
    const double value = run.buffer[run.place++].value;
    if (run.place == run.buffer.size()) refill(run);
    Head sinking = run.buffer.empty() ? heap_.back() : Head{run.buffer[run.place].key, &run};
    if (run.buffer.empty()) heap_.pop_back();
    std::size_t hole = 0;
    for (std::size_t child = 1; child < heap_.size(); child = 2 * hole + 1) {
      child += child + 1 < heap_.size() && comes_first(heap_[child + 1], heap_[child]) ? 1 : 0;
      if (comes_first(sinking, heap_[child])) break;
      heap_[std::exchange(hole, child)] = heap_[child];
    }
    if (!heap_.empty()) heap_[hole] = sinking;
    return value;
  }

 private:
  struct Run {
    std::uint64_t next;
    std::uint64_t end;
    Buffer<Record<Words>> buffer = {};
    std::size_t place = 0;
  };
  struct Head {
    Key<Words> key;
    Run* run;
  };

  static bool comes_first(const Head& a, const Head& b) {
    return key_equal(a.key, b.key) ? a.run < b.run : key_less(a.key, b.key);
  }

  void refill(Run& run) {
    run.buffer.resize(std::min<std::uint64_t>(run.buffer.size(), run.end - run.next));
    file_.read(run.next * sizeof(Record<Words>), run.buffer.data(),
               run.buffer.size() * sizeof(Record<Words>));
    run.next += run.buffer.size();
    run.place = 0;
  }

  const ScratchFile& file_;
  std::vector<Run> runs_;
  std::vector<Head> heap_;
};

// The next distinct cells, cut where build() would cut them. Stops early at a forbidden duplicate.
template <std::size_t Words>
bool take_cells(Merge<Words>& merge, Duplicates duplicates, std::vector<Record<Words>>& cells) {
  cells.clear();
  for (std::size_t taken = 0; taken < kEntryGrain && !merge.done();) {
    Record<Words>& cell = cells.emplace_back(Record<Words>{merge.next_key(), 0});
    long double wide_sum = cell.value = merge.take_value();
    std::size_t count = 1;
    for (; !merge.done() && key_equal(merge.next_key(), cell.key); ++count) {
      if (duplicates == Duplicates::error) return false;
      const double value = merge.take_value();
      cell.value += value;
      wide_sum += value;
    }
    if (duplicates == Duplicates::mean) cell.value = static_cast<double>(wide_sum / count);
    taken += count;
  }
  return true;
}

// Renumbering takes tables over a long mode's indices, or over its nonzeros if those are fewer.
void check_numbering_fits(const EntrySource& source, std::uint64_t budget) {
  std::uint64_t total = 0;
  std::uint64_t most = 0;
  for (const Index dimension : source.shape) {
    const std::uint64_t slots = dimension > 4 * source.size ? source.size : dimension;
    total += 16 * slots;
    most = std::max(most, 32 * std::min(slots, source.size));
  }
  if (total + most > budget) {
    throw MemoryError(concat("renumbering modes this long takes ", ((total + most) >> 20) + 1,
                             "M of memory; allow that much, or use the lexicographic traversal"));
  }
}

}  // namespace

std::uint64_t build_on_disk(EntrySource& source, const BuildOptions& options, std::uint64_t budget,
                            const Path& path) {
  check_shape(source.shape);
  const int threads = resolve_threads(options.threads);
  Bitif tensor = choose_layout(source, options);
  if (tensor.traversal == Traversal::tiled) check_numbering_fits(source, budget);
  ScratchFile stream(path);
  // One thread numbers the rows, since each would need tables of its own.
  with_keys(source, tensor, 1, [&]<std::size_t Words>(const auto& keys) {
    // Sorting can take as much again, and the rest is left for the tables and the caller.
    const std::uint64_t run_records = budget / 5 / sizeof(Record<Words>);
    ScratchFile runs(path);
    for (std::uint64_t first = 0; first < source.size; first += run_records) {
      SourcePart part(source, first, std::min(source.size, first + run_records));
      const Buffer<Record<Words>> sorted = sort_entries<Words>(part, keys, true, threads);
      runs.append(bytes_of(sorted.data(), sorted.size()));
    }
    if (options.duplicates != Duplicates::error) source.forget(0, source.size);

    Merge<Words> merge(runs, run_records, run_records);
    std::vector<Record<Words>> cells;
    while (!merge.done()) {
      if (!take_cells(merge, options.duplicates, cells))
        refuse_duplicate<Words>(source, keys, cells.back().key);
      BlockRun run;
      encode_sorted<Words>(cells, keys, tensor, run);
      stream.append(bytes_of(run.bytes.data(), run.bytes.size()));
      tensor.count_blocks(run);
    }
  });

  const auto replay = [&](const ByteSink& sink) {
    Buffer<char> chunk(std::size_t{1} << 20);
    for (std::uint64_t at = 0; at < stream.size(); at += chunk.size()) {
      chunk.resize(std::min<std::uint64_t>(chunk.size(), stream.size() - at));
      stream.read(at, chunk.data(), chunk.size());
      sink({chunk.data(), chunk.size()});
    }
  };
  AtomicFile file(path);
  write_bitif_around(tensor, replay, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  return tensor.nnz;
}

}  // namespace modeweave::detail
