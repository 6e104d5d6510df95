#include "sparse/block_stream.hpp"

#include "core/memory.hpp"

namespace modeweave::detail {

BlockStream::BlockStream(std::size_t tasks, std::size_t order, std::size_t nonzeros,
                         std::size_t short_blocks)
    : finished_(tasks) {
  constexpr std::size_t kMostReserved = std::size_t{1} << 30;
  // A short block's headers and padding take at most 16 bytes a level more.
  const std::size_t bytes = (nonzeros / kBlockCapacity + 3) * largest_block_bytes(order) +
                            short_blocks * 16 * (order + 1);
  if (bytes <= kMostReserved) whole_.bytes.reserve(bytes);
}

void BlockStream::write(std::size_t task, const std::function<void(BlockRun&)>& fill) {
  const bool is_direct = whole_.bytes.capacity() != 0;
  std::unique_lock held(lock_);
  const bool has_turn = is_direct && task == next_;
  BlockRun own;
  if (!has_turn && !spare_.empty()) {
    own = std::move(spare_.back());
    spare_.pop_back();
  }
  held.unlock();
  fill(has_turn ? whole_ : own);
  held.lock();
  if (has_turn) {
    ++next_;
  } else {
    finished_[task] = std::move(own);
  }
  if (is_direct) add_finished_runs(held);
}

void BlockStream::add_finished_runs(std::unique_lock<std::mutex>& held) {
  std::vector<std::pair<BlockRun, std::byte*>> moves;
  for (; next_ < finished_.size(); ++next_) {
    std::optional<BlockRun>& finished = finished_[next_];
    if (!finished) break;
    BlockRun& run =
        moves.emplace_back(std::move(*finished), whole_.bytes.data() + whole_.bytes.size()).first;
    whole_.bytes.resize(whole_.bytes.size() + run.bytes.size());
    whole_.sizes.insert(whole_.sizes.end(), run.sizes.begin(), run.sizes.end());
    whole_.nnz += run.nnz;
  }
  held.unlock();
  for (const auto& [run, place] : moves) std::ranges::copy(run.bytes, place);
  held.lock();
  for (auto& [run, place] : moves) {
    run.clear();
    spare_.push_back(std::move(run));
  }
}

void BlockStream::finish(Bitif& tensor, int threads) {
  const std::size_t size = whole_.bytes.size();
  // A small tensor does not keep a whole huge page.
  if (next_ < finished_.size() || size < kHugePage / 4) {
    std::vector<BlockRun> runs(1);
    runs[0] = std::move(whole_);
    for (; next_ < finished_.size(); ++next_)
      runs.push_back(std::move(finished_[next_]).value_or(BlockRun{}));
    return tensor.set_blocks(runs, threads);
  }
  tensor.count_blocks(whole_);
  tensor.offsets.shrink_to_fit();
  whole_.bytes.resize(size + kBlockOverread, std::byte{});
  const auto owner = std::make_shared<Buffer<std::byte>>(std::move(whole_.bytes));
  tensor.stream = {{owner, owner->data()}, size};
}

}  // namespace modeweave::detail
