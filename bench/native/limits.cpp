#include "limits.hpp"

namespace modeweave::bench {
namespace {

Buffer<double> zero_rows(std::size_t rows) {
  Buffer<double> matrix = make_row_store<double>(rows * kRank);
  std::ranges::fill(matrix, 0.0);
  return matrix;
}

std::vector<Index> number_fibers(const std::vector<std::vector<Index>>& rows, KeyMasks masks,
                                 std::size_t along, int threads) {
  masks.of[along] = 0;
  Records records(rows[0].size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i] = {{0}, static_cast<double>(i)};
    for (std::size_t l = 0; l < rows.size(); ++l) records[i].key[0] |= masks.place(rows[l][i], l);
  }
  sort(records, threads);
  std::vector<Index> fibers(records.size());
  for (std::size_t i = 0, first = 0; i < records.size(); ++i) {
    if (records[i].key != records[first].key) first = i;
    fibers[static_cast<std::size_t>(records[i].value)] = static_cast<Index>(records[first].value);
  }
  Index count = 0;
  for (std::size_t i = 0; i < fibers.size(); ++i)
    fibers[i] = fibers[i] == i ? count++ : fibers[fibers[i]];
  return fibers;
}

}  // namespace

Limits::Limits(const Bitif& tensor, int threads) : tensor_(tensor), threads_(threads) {
  Shape rows;
  for (std::size_t l = 0; l < tensor.order(); ++l) {
    rows.push_back(tensor.levels[l].rows());
    factors_.push_back(zero_rows(rows[l]));
    auto& changed = changed_rows_.emplace_back();
    auto& before = changes_before_.emplace_back(1, 0);
    auto& all = rows_.emplace_back();
    Index decoded[kBlockRoom];
    for (std::size_t b = 0; b < tensor.blocks(); ++b) {
      const BlockReader block(tensor.block_data(b), tensor.order());
      changed.insert(changed.end(), decoded, decoded + block.distinct_indices(l, decoded));
      before.push_back(changed.size());
      block.indices(l, decoded);
      all.insert(all.end(), decoded, decoded + block.count());
    }
  }
  std::size_t most_fibers = 0;
  for (std::size_t l = 0; l < tensor.order(); ++l) {
    fibers_.push_back(
        number_fibers(rows_, lexicographic_masks(rows, natural_order(rows.size())), l, threads));
    most_fibers = std::max<std::size_t>(most_fibers, std::ranges::max(fibers_[l]) + 1);
  }
  for (int thread = 0; thread < threads; ++thread) {
    outputs_.push_back(zero_rows(std::ranges::max(rows)));
    fiber_sums_.push_back(zero_rows(most_fibers));
  }
}

template <class Body>
void Limits::share(std::size_t count, const Body& body) {
  const std::size_t chunks = 8 * static_cast<std::size_t>(threads_);
  parallel_for(chunks, threads_, [&](auto chunk, auto worker) {
    body(worker, count * chunk / chunks, count * (chunk + 1) / chunks);
  });
}

void Limits::mttkrp(std::size_t mode) {
  const std::size_t target = tensor_.level_of(mode);
  share(tensor_.blocks(), [&](std::size_t worker, std::size_t begin, std::size_t end) {
    double* const out = outputs_[worker].data();
    Row sum = Row::filled(0);
    Row other_sum = sum;
    for (std::size_t b = begin; b < end; ++b) {
      for (std::size_t l = 0; l < tensor_.order(); ++l) {
        const double* const factor = factors_[l].data();
        const std::span rows(&changed_rows_[l][changes_before_[l][b]],
                             changes_before_[l][b + 1] - changes_before_[l][b]);
        if (l == target) {
          for (const Index row : rows)
            (Row::load(out + row * kRank) + sum).store(out + row * kRank);
        } else {
          for (const Index row : rows)
            sum = std::exchange(other_sum, sum + Row::load(factor + row * kRank));
        }
      }
    }
    (sum + other_sum).store(out);
  });
}

void Limits::ttv(std::size_t mode) {
  const std::size_t l = tensor_.level_of(mode);
  share(tensor_.nnz, [&](std::size_t worker, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      fiber_sums_[worker][fibers_[l][i]] += factors_[l][rows_[l][i]];
  });
}

void Limits::ttm(std::size_t mode) {
  const std::size_t l = tensor_.level_of(mode);
  share(tensor_.nnz, [&](std::size_t worker, std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      double* const sum = &fiber_sums_[worker][fibers_[l][i] * kRank];
      (Row::load(sum) + Row::load(&factors_[l][rows_[l][i] * kRank])).store(sum);
    }
  });
}

}  // namespace modeweave::bench
