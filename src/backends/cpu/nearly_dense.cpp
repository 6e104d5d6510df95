#include "backends/cpu/nearly_dense.hpp"

#include <cmath>
#include <limits>

#include "backends/cpu/kernel_table.hpp"
#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

Shape rows_of_levels(const Bitif& tensor) {
  Shape rows;
  for (const Level& level : tensor.levels) rows.push_back(level.rows());
  return rows;
}

template <class T>
Buffer<T> zeros_of_shape(const Shape& shape) {
  require_memory(cells_in(shape) * (sizeof(T) + 1), "a dense copy of the tensor");
  return Buffer<T>(static_cast<std::size_t>(cells_in(shape)), T{0});
}

}  // namespace

template <class T>
bool NearlyDense<T>::suits(const Bitif& known) {
  constexpr double kLeastKnown = 0.6;
  return known.nnz != 0 &&
         static_cast<double>(known.nnz) >= kLeastKnown * cells_in(rows_of_levels(known));
}

template <class T>
NearlyDense<T>::NearlyDense(const Bitif& known, double scale, std::size_t rank, int threads)
    : known_(known),
      scale_(scale),
      threads_(threads),
      layout_(rank, padded_stride<T>(rank)),
      rows_(rows_of_levels(known)),
      cells_(zeros_of_shape<T>(rows_)),
      products_({cells_.data(), rows_}, 1, rank, threads),
      slices_(known.order()) {
  std::vector<std::uint8_t> is_known(cells_.size());
  squared_norm_ = static_cast<double>(parallel_sum(known.blocks(), 64, threads, [&](auto block) {
    Batch batch;
    kernels().decode(known.block_data(block), known.order(), batch);
    std::size_t places[kBlockCapacity] = {};
    for (std::size_t l = 0; l < rows_.size(); ++l) {
      for (std::size_t i = 0; i < batch.count; ++i)
        places[i] = places[i] * rows_[l] + batch.index[l][i];
    }
    double squares = 0;
    for (std::size_t i = 0; i < batch.count; ++i) {
      const double value = cells_[places[i]] = static_cast<T>(batch.value[i] * scale);
      is_known[places[i]] = 1;
      squares += value * value;
    }
    return squares;
  }));
  find_gaps(is_known);
}

template <class T>
void NearlyDense<T>::find_gaps(const std::vector<std::uint8_t>& is_known) {
  const std::size_t order = rows_.size();
  const std::size_t length = rows_.back();
  const std::size_t grain = ceil_div(std::size_t{1} << 18, length);
  std::vector<BlockRun> runs(ceil_div(is_known.size() / length, grain));
  parallel_chunks(is_known.size() / length, grain, threads_, [&](auto chunk, auto begin, auto end) {
    Batch batch{};
    std::vector<Index> found(length);
    for (std::size_t fiber = begin; fiber < end; ++fiber) {
      std::size_t count = 0;
      for (std::size_t i = 0; i < length; ++i) {
        found[count] = static_cast<Index>(i);
        count += 1U - is_known[fiber * length + i];
      }
      for (std::size_t done = 0; done < count;) {
        const std::size_t more = std::min(count - done, kBlockCapacity - batch.count);
        std::copy_n(&found[done], more, &batch.index[order - 1][batch.count]);
        for (std::size_t l = order - 1, rest = fiber; l-- > 0; rest /= rows_[l])
          std::fill_n(&batch.index[l][batch.count], more, static_cast<Index>(rest % rows_[l]));
        done += more;
        batch.count += more;
        if (batch.count < kBlockCapacity) continue;
        runs[chunk].append(batch, order, DType::float64);
        batch.count = 0;
      }
    }
    if (batch.count != 0) runs[chunk].append(batch, order, DType::float64);
  });
  gaps_.shape = rows_;
  for (std::size_t l = 0; l < order; ++l) gaps_.levels.push_back(Level::whole(l, rows_[l]));
  gaps_.set_blocks(runs, threads_);
}

template <class T>
auto NearlyDense<T>::slices_of(std::size_t level) -> const Slices& {
  std::optional<Slices>& slices = slices_[level];
  if (slices) return *slices;
  std::vector<std::uint8_t> summed;
  for (const std::uint64_t gaps : cells_in_each_row(gaps_, level))
    summed.push_back(2 * gaps > cells_.size() / rows_[level] ? kKnown : kGaps);
  SliceOrder cells(std::array<const Bitif*, 2>{&gaps_, &known_}, summed, level, threads_);
  return slices.emplace(Slices{std::move(summed), std::move(cells)});
}

template <class T>
std::vector<double> NearlyDense<T>::whole_equations(const LevelFactors<T>& factors,
                                                    std::size_t level) const {
  const std::size_t stride = layout_.stride;
  std::vector<double> whole(layout_.size());
  std::fill_n(whole.begin(), layout_.right_side(), 1.0);
  whole[layout_.observations()] = 1;
  for (std::size_t l = 0; l < rows_.size(); ++l) {
    if (l == level) continue;
    std::vector<double> gram(layout_.right_side());
    for (std::size_t first = 0; first < rows_[l]; first += kSolveChunk) {
      kernels_for<T>().add_gram(factors.means[l] + first * stride,
                                std::min(kSolveChunk, rows_[l] - first), layout_.rows, stride,
                                gram.data());
    }
    std::vector<double> variances(stride);
    for (std::size_t i = 0; level < rows_.size() && i < rows_[l]; ++i) {
      for (std::size_t r = 0; r < stride; ++r) variances[r] += factors.variances[l][i * stride + r];
    }
    for (std::size_t r = 0; r < factors.rank; ++r) {
      double& spread = whole[layout_.spread() + r];
      const std::size_t diagonal = r * stride + r;
      spread = spread * (gram[diagonal] + variances[r]) + whole[diagonal] * variances[r];
    }
    for (std::size_t i = 0; i < gram.size(); ++i) whole[i] *= gram[i];
    whole[layout_.observations()] *= rows_[l];
  }
  return whole;
}

template <class T>
Matrix<T> NearlyDense<T>::right_sides(const LevelFactors<T>& factors, std::size_t level) {
  Matrix<T> sums(rows_[level], layout_.stride);
  products_.mttkrp(last_level_ = level, factors.means, sums.data());
  return sums;
}

template <class T>
void NearlyDense<T>::sum_normal_equations(const LevelFactors<T>& factors, std::size_t level,
                                          const BandVisitor& visit) {
  const Slices& slices = slices_of(level);
  const std::vector<double> whole = whole_equations(factors, level);
  const Matrix<T> right = right_sides(factors, level);
  const auto subtract = [&](const SliceBand& band) {
    for (std::size_t i = 0, row = band.first_row; i < band.sums.count; ++i, ++row) {
      if (slices.summed[row] == kKnown) continue;
      double* const sums = band.sums[i];
      std::transform(whole.begin(), whole.end(), sums, sums, std::minus{});
      std::copy_n(&right(row, 0), factors.rank, sums + layout_.right_side());
      for (double& spread : std::span(sums + layout_.spread(), factors.rank))
        spread = std::max(spread, 0.0);
    }
    visit(band);
  };
  detail::sum_normal_equations(slices.cells, scale_, factors, {}, level, subtract);
}

template <class T>
std::optional<double> NearlyDense<T>::squared_errors(const LevelFactors<T>& factors) {
  const Matrix<T> right = right_sides(factors, last_level_);
  double sum = squared_norm_;
  for (std::size_t i = 0; i < right.rows(); ++i) {
    const T* const row = factors.means[last_level_] + i * layout_.stride;
    for (std::size_t r = 0; r < factors.rank; ++r) sum -= 2.0 * right(i, r) * row[r];
  }
  const std::vector<double> products = whole_equations(factors, rows_.size());
  double magnitude = squared_norm_;
  for (std::size_t r = 0; r < factors.rank; ++r) {
    for (std::size_t s = r; s < factors.rank; ++s) {
      const double term = (r == s ? 1 : 2) * products[r * layout_.stride + s];
      sum += term;
      magnitude += std::abs(term);
    }
  }
  sum -= sum_loss(gaps_, 1, factors, {}, threads_).squared_errors;
  if (sum < 4 * std::sqrt(double{std::numeric_limits<T>::epsilon()}) * magnitude)
    return std::nullopt;
  return sum;
}

template class NearlyDense<float>;
template class NearlyDense<double>;

}  // namespace modeweave::detail
