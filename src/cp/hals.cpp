// Hierarchical ALS. The factors hold the model's whole size, spread evenly over the free modes.
#include <cmath>
#include <limits>

#include "core/simd.hpp"
#include "cp/columns.hpp"
#include "cp/finish.hpp"
#include "cp/iterate.hpp"
#include "cp/least_squares.hpp"
#include "cp/methods.hpp"
#include "cp/row_totals.hpp"
#include "cp/start.hpp"

namespace modeweave::detail {
namespace {

// Rows are independent, so each takes a SIMD lane.
constexpr std::size_t kLanes = 32;

// Minimises over one column at a time, for kLanes rows that lie transposed.
template <class T>
struct ColumnDescent {
  std::size_t rank;
  std::size_t sweeps;
  Matrix<T> couplings;      // Each row over its diagonal, which is then zeroed.
  std::vector<T> inverses;  // Of the diagonal. Zero where the other modes have lost the component.
  T l1;
  T lowest;

  ColumnDescent(const Matrix<double>& gram, Penalties penalties, bool nonnegative, std::size_t rows)
      : rank(gram.rows()),
        sweeps(rows > 4096 ? 5 : 20),
        couplings(rank, rank),
        l1(static_cast<T>(penalties.l1)),
        lowest(nonnegative ? 0 : -std::numeric_limits<T>::infinity()) {
    for (std::size_t r = 0; r < rank; ++r) {
      const bool alive = gram(r, r) > std::numeric_limits<T>::min() * 1e6;
      const double inverse = alive ? 1 / (gram(r, r) + penalties.l2) : 0;
      inverses.push_back(static_cast<T>(inverse));
      for (std::size_t s = 0; s < rank; ++s)
        couplings(r, s) = r == s ? 0 : static_cast<T>(gram(r, s) * inverse);
    }
  }

  void operator()(const T* sums, T* columns) const {
    vectorized([=, this] {
      for (std::size_t step = 0; step < sweeps * rank; ++step) {
        const std::size_t r = step % rank;
        // Left as it is, this column lets the component come back.
        if (inverses[r] == 0) continue;
        T best[kLanes];
        for (std::size_t i = 0; i < kLanes; ++i) best[i] = sums[r * kLanes + i] * inverses[r];
        for (std::size_t s = 0; s < rank; ++s) {
          const T coupling = couplings(r, s);
#pragma omp simd
          for (std::size_t i = 0; i < kLanes; ++i) best[i] -= coupling * columns[s * kLanes + i];
        }
        const T shrink = l1 * inverses[r];
        const T floor = lowest;
#pragma omp simd
        for (std::size_t i = 0; i < kLanes; ++i) {
          const T above = best[i] > -shrink ? best[i] : -shrink;
          const T shrunk = best[i] - (above < shrink ? above : shrink);
          columns[r * kLanes + i] = shrunk > floor ? shrunk : floor;
        }
      }
    });
  }
};

template <class T>
class Hals final : public Method {
 public:
  Hals(HostWorkspace<T>& workspace, const Fit& fit)
      : workspace_(workspace),
        fit_(fit),
        rank_(fit.rank),
        values_(workspace.value_scale()),
        free_(fit.free_modes(workspace.shape())),
        absolute_sums_(workspace.shape().size()) {
    start();
    const Penalties wanted = scaled_penalties(fit.options, values_.scale, free_.size());
    // A random start hardly overlaps sparse data, so a penalty would wipe it out at once.
    for (int round = 0; wanted.any() && fit.options.init.empty() && round < 3; ++round) {
      for (const std::size_t mode : free_) update(mode);
      balance([&](std::size_t mode, std::size_t r) { return std::sqrt(grams_[mode](r, r)); }, 1);
    }
    penalties_ = wanted;
  }

  void update(std::size_t mode) override {
    const Rows<T> sums = workspace_.sum_slices(mode, Summand::values);
    const Rows<T> rows = workspace_.rows(mode);
    const ColumnDescent<T> descend(gram_without(grams_, mode), penalties_, fit_.options.nonnegative,
                                   workspace_.shape()[mode]);
    const std::size_t square = rank_ * rank_;
    const std::vector<double> totals = total_over_rows(
        rows.count, square + rank_ + 1, fit_, [&](auto begin, auto end, double* total) {
          solve(descend, sums, rows, begin, end, total);
        });
    workspace_.rows_changed(mode);
    std::copy_n(totals.data(), square, grams_[mode].data());
    absolute_sums_[mode].assign(&totals[square], &totals.back());
    inner_product_ = totals.back();
  }

  double end_iteration(std::span<const double> /*history*/) override {
    if (penalties_.any()) {
      balance(
          [&](std::size_t mode, std::size_t r) {
            return penalties_.l1 * absolute_sums_[mode][r] + penalties_.l2 * grams_[mode](r, r);
          },
          penalties_.l2 > 0 ? 2 : 1);
    }
    return fit_of(workspace_, std::vector<double>(rank_, 1), gram_without(grams_, grams_.size()),
                  inner_product_);
  }

  void keep_state(SavedState& state) override {
    for (std::size_t mode = 0; mode < grams_.size(); ++mode) {
      state.keep_factor(workspace_, mode, rank_);
      state.keep(grams_[mode].data(), rank_ * rank_);
    }
  }

  RawModel<T> finish(Course course) {
    RawModel<T> model = take_model(workspace_, std::move(course), fit_);
    weigh(model, grams_, values_.scale);
    return model;
  }

 private:
  // Sizes the start to fit the data as well as it can.
  void start() {
    const Shape& shape = workspace_.shape();
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Matrix<T> factor = starting_factor<T>(mode, shape[mode], fit_);
      grams_.push_back(gram_of(factor.view(), fit_.threads));
      workspace_.set_factor(mode, factor.view());
    }
    std::vector<double> weights = starting_weights(fit_);
    const double largest = std::ranges::max(weights);
    for (double& weight : weights) weight = largest > 0 ? std::max(weight / largest, 1e-6) : 1;
    const Rows<T> sums = workspace_.sum_slices(free_[0], Summand::values);
    const Rows<T> rows = workspace_.rows(free_[0]);
    const double overlap = total_over_rows(rows.count, 1, fit_, [&](auto i, auto end, double* sum) {
      for (; i < end; ++i) {
        for (std::size_t r = 0; r < rank_; ++r) *sum += weights[r] * rows[i][r] * sums[i][r];
      }
    })[0];
    Matrix<double> gram = gram_without(grams_, shape.size());
    scale_sides(gram, weights, weights);
    const double size = std::max(std::abs(overlap) / sum_of(gram), 1e-20);
    for (double& weight : weights)
      weight = std::pow(weight * size, 1 / static_cast<double>(free_.size()));
    for (const std::size_t mode : free_) rescale(mode, weights);
  }

  // Adds to the Gram matrix, then each column's sum of magnitudes, then the inner product.
  void solve(const ColumnDescent<T>& descend, Rows<T> sums, Rows<T> rows, std::size_t begin,
             std::size_t end, double* totals) const {
    constexpr std::size_t kBand = 8 * kLanes;
    Matrix<T> lane_sums(rank_, kLanes, T{0});
    Matrix<T> columns(rank_, kLanes, T{0});
    Matrix<T> gram(rank_, rank_);
    double* const absolute_sums = totals + rank_ * rank_;
    for (std::size_t band = begin; band < end; band += kBand) {
      const std::size_t band_end = std::min(end, band + kBand);
      for (std::size_t first = band; first < band_end; first += kLanes) {
        const std::size_t count = std::min(kLanes, band_end - first);
        for (std::size_t i = 0; i < count; ++i) {
          // Zero is the exact answer for an empty slice, which descent would only approach.
          const T* sum = sums[first + i];
          const bool empty = std::all_of(sum, sum + rank_, [](T x) { return x == 0; });
          for (std::size_t r = 0; r < rank_; ++r) {
            lane_sums(r, i) = sum[r];
            columns(r, i) = empty ? 0 : rows[first + i][r];
          }
        }
        descend(lane_sums.data(), columns.data());
        for (std::size_t r = 0; r < rank_; ++r) {
          double magnitudes = 0;
          double products = 0;
          for (std::size_t i = 0; i < count; ++i) {
            rows[first + i][r] = columns(r, i);
            magnitudes += std::abs(columns(r, i));
            products += columns(r, i) * lane_sums(r, i);
          }
          absolute_sums[r] += magnitudes;
          absolute_sums[rank_] += products;
        }
      }
      const MatrixView<T> solved = rows.view(band, band_end - band, rank_);
      multiply(solved.transposed(), solved, gram.data(), rank_);
      for (std::size_t i = 0; i < rank_ * rank_; ++i) totals[i] += gram.data()[i];
    }
  }

  // Moves size between a component's modes towards equal costs, which grow as this power of size.
  template <class Cost>
  void balance(const Cost& cost, double power) {
    std::vector<double> mean_logs(rank_);
    for (const std::size_t mode : free_) {
      for (std::size_t r = 0; r < rank_; ++r)
        mean_logs[r] += std::log(cost(mode, r)) / static_cast<double>(free_.size());
    }
    for (const std::size_t mode : free_) {
      std::vector<double> scales(rank_, 1);
      for (std::size_t r = 0; r < rank_; ++r) {
        if (std::isfinite(mean_logs[r]))
          scales[r] = std::exp((mean_logs[r] - std::log(cost(mode, r))) / power);
      }
      rescale(mode, scales);
    }
  }

  void rescale(std::size_t mode, std::span<const double> scales) {
    const Rows<T> rows = workspace_.rows(mode);
    scale_columns(rows.data, rows.count, rows.stride, scales);
    workspace_.rows_changed(mode);
    scale_sides(grams_[mode], scales, scales);
  }

  HostWorkspace<T>& workspace_;
  const Fit& fit_;
  std::size_t rank_;
  ValueScale values_;
  ModeOrder free_;
  Penalties penalties_;
  std::vector<Matrix<double>> grams_;
  std::vector<std::vector<double>> absolute_sums_;
  double inner_product_ = 0;
};

}  // namespace

template <class T>
RawModel<T> fit_hals(HostWorkspace<T>& workspace, const Fit& fit) {
  require_nonzero(workspace.value_scale());
  const SerialBlas serial_blas;
  Hals<T> hals(workspace, fit);
  return hals.finish(iterate(hals, {workspace.shape(), workspace.value_scale(), sizeof(T)}, fit));
}

template RawModel<float> fit_hals(HostWorkspace<float>&, const Fit&);
template RawModel<double> fit_hals(HostWorkspace<double>&, const Fit&);

}  // namespace modeweave::detail
