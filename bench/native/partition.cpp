// Usage: modeweave_partition FILE PROCESSES...
// Counts what the real partitioner would give that many processes. Prints one JSON object a line.
#include "backends/distributed/partition.hpp"

#include <algorithm>
#include <iostream>

#include "modeweave/io.hpp"

namespace modeweave::detail {
namespace {

void project(const Bitif& tensor, std::size_t processes) {
  Team alone;
  const BitifSource source(tensor);
  const Partition partition(source, processes, alone);
  std::vector<std::uint64_t> loads(processes);
  std::vector<std::vector<std::uint64_t>> touches(tensor.order());  // An index, and then a process.
  source.scan(0, source.size, [&](std::uint64_t, const Batch& entries) {
    Index owners[kBlockCapacity];
    partition.owners(entries, owners);
    for (std::size_t i = 0; i < entries.count; ++i) {
      ++loads[owners[i]];
      for (std::size_t mode = 0; mode < tensor.order(); ++mode)
        touches[mode].push_back(entries.index[mode][i] * processes + owners[i]);
    }
    return true;
  });
  // All but one of the processes that touch a row borrow it.
  std::uint64_t borrowed = 0;
  for (std::vector<std::uint64_t>& pairs : touches) {
    std::ranges::sort(pairs);
    for (std::size_t i = 1; i < pairs.size(); ++i)
      borrowed +=
          pairs[i] != pairs[i - 1] && pairs[i] / processes == pairs[i - 1] / processes ? 1 : 0;
  }
  std::cout << R"({"grid": ")";
  for (const std::size_t layers : partition.grid()) std::cout << layers << ' ';
  std::cout << R"(", "busiest": )" << std::ranges::max(loads) << R"(, "borrowed": )" << borrowed
            << R"(, "nnz": )" << tensor.nnz << "}\n";
}

}  // namespace
}  // namespace modeweave::detail

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: modeweave_partition FILE PROCESSES...");
  const modeweave::SparseTensor x = modeweave::read(argv[1]);
  for (int i = 2; i < argc; ++i)
    modeweave::detail::project(modeweave::detail::Bitif::of(x), std::stoul(argv[i]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
