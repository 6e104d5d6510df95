#include "analysis/scores.hpp"

#include <cmath>
#include <limits>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/threads.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/predict.hpp"

namespace modeweave::detail {
namespace {

// Each of up to `threads` parts calls visit(total, entries, expected) on its blocks in turn.
template <class Total, class Visit>
std::vector<Total> scan_model(const CpView<double>& model, const Bitif& tensor, int threads,
                              const Total& empty, const Visit& visit) {
  const std::size_t share = ceil_div(tensor.blocks() + 1, static_cast<std::size_t>(threads));
  std::vector<Total> totals(ceil_div(tensor.blocks(), share), empty);
  parallel_chunks(tensor.blocks(), share, threads, [&](auto part, auto begin, auto end) {
    Batch entries;
    double expected[kBlockCapacity];
    for (std::size_t block = begin; block < end; ++block) {
      tensor.read_entries(block, entries);
      evaluate_expected(model, entries, expected);
      visit(totals[part], entries, expected);
    }
  });
  return totals;
}

// |M|^2 over each slice.
std::vector<double> squared_slice_norms(const CpView<double>& model, const Bitif& tensor,
                                        std::size_t mode, double scale, int threads) {
  if (samples_zeros(model.data)) {
    return OddsSampler(model, static_cast<double>(tensor.nnz), threads)
        .slice_sums(mode, [=](double odds) { return std::pow(scale * odds / (1 + odds), 2); });
  }
  const SerialBlas serial_blas;
  std::vector<Matrix<double>> grams;
  for (const MatrixView<double>& factor : model.factors)
    grams.push_back(gram_of(converted<double>(factor).view(), threads));
  Matrix<double> others = gram_without(grams, mode);
  std::vector<double> weights(model.weights.begin(), model.weights.end());
  for (double& weight : weights) weight *= scale;
  scale_sides(others, weights, weights);
  const Matrix<double> factor = converted<double>(model.factors[mode]);
  Matrix<double> product(factor.rows(), factor.cols());
  multiply(factor.view(), others.view(), product.data(), product.cols());
  std::vector<double> norms;
  for (std::size_t i = 0; i < factor.rows(); ++i) {
    const double* row = &factor(i, 0);
    norms.push_back(std::inner_product(row, row + factor.cols(), &product(i, 0), 0.0));
  }
  return norms;
}

double sum_of_cells(const CpView<double>& model) {
  const std::vector<double> totals = component_totals(model);
  return std::reduce(totals.begin(), totals.end());
}

void keep_strangest(std::vector<StrangeCell>& cells, std::size_t count) {
  std::ranges::sort(cells, [](const StrangeCell& a, const StrangeCell& b) {
    return std::tie(b.surprise, a.coords) < std::tie(a.surprise, b.coords);
  });
  if (cells.size() > count) cells.resize(count);
}

}  // namespace

Surprise surprise_under(const CpView<double>& model) {
  return {model.data, sum_of_cells(model), cells_in(shape_of(model))};
}

std::vector<double> squared_slice_errors(const CpView<double>& model, const Bitif& tensor,
                                         std::size_t mode, double scale, int threads) {
  const bool is_whole = static_cast<double>(tensor.nnz) == cells_in(tensor.shape);
  const bool all_cells = model.data.missing == Missing::zero && !is_whole;
  const std::vector<double> zeros(tensor.shape[mode]);
  std::vector<double> errors =
      all_cells ? squared_slice_norms(model, tensor, mode, scale, threads) : zeros;
  // Each part has its own totals, so they are kept fewer than the nonzeros.
  const auto parts =
      static_cast<int>(std::min<std::uint64_t>(threads, tensor.nnz / zeros.size() + 1));
  const auto add = [&](std::vector<double>& total, const Batch& entries, const double* expected) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      const double x = entries.value[i] * scale;
      const double m = expected[i] * scale;
      total[entries.index[mode][i]] += all_cells ? x * (x - 2 * m) : (x - m) * (x - m);
    }
  };
  for (const std::vector<double>& part : scan_model(model, tensor, parts, zeros, add))
    std::ranges::transform(errors, part, errors.begin(), std::plus{});
  for (double& error : errors) error = std::max(error, 0.0);
  return errors;
}

double relative_absolute_error(const CpView<double>& model, const Bitif& tensor, int threads) {
  using Totals = std::pair<long double, long double>;
  const auto add = [&](Totals& total, const Batch& entries, const double* expected) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      total.first += std::abs(entries.value[i] - expected[i]);
      total.second += std::abs(entries.value[i]);
    }
  };
  Totals all;
  for (const auto& [errors, sizes] : scan_model(model, tensor, threads, Totals{}, add))
    all = {all.first + errors, all.second + sizes};
  return static_cast<double>(all.first / all.second);
}

double event_deviance(const CpView<double>& model, const Bitif& tensor, double share, int threads) {
  using Totals = std::pair<double, double>;
  const double events = samples_zeros(model.data)
                            ? OddsSampler(model, static_cast<double>(tensor.nnz) / share, threads)
                                  .sum([](double odds) { return odds / (1 + odds); })
                                  .sum
                            : sum_of_cells(model);
  const Surprise surprise(model.data, share * events, cells_in(tensor.shape));
  Totals all{2 * surprise.total, 0};
  const auto add = [&](Totals& total, const Batch& entries, const double* expected) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      total.first += surprise.stored_deviance(entries.value[i], share * expected[i]);
      total.second += entries.value[i];
    }
  };
  for (const auto& [deviance, seen] : scan_model(model, tensor, threads, Totals{}, add))
    all = {all.first + deviance, all.second + seen};
  return all.first / all.second;
}

double cell_deviance(const CpView<double>& model, const Bitif& tensor, int threads) {
  const Surprise surprise = surprise_under(model);
  const auto add = [&](double& total, const Batch& entries, const double* expected) {
    for (std::size_t i = 0; i < entries.count; ++i)
      total += surprise.deviance(entries.value[i], expected[i]);
  };
  const std::vector<double> parts = scan_model(model, tensor, threads, 0.0, add);
  return std::reduce(parts.begin(), parts.end()) / static_cast<double>(tensor.nnz);
}

std::vector<StrangeCell> strangest_cells(const CpView<double>& model, const Bitif& tensor,
                                         std::size_t count, int threads) {
  using Cells = std::vector<StrangeCell>;
  const Surprise surprise = surprise_under(model);
  const auto add = [&](Cells& cells, const Batch& entries, const double* expected) {
    const double bar = cells.size() < count ? -1 : cells[count - 1].surprise;
    const std::size_t before = cells.size();
    for (std::size_t i = 0; i < entries.count; ++i) {
      StrangeCell cell{
          {}, entries.value[i], expected[i], surprise.of_value(entries.value[i], expected[i])};
      if (cell.surprise < bar) continue;
      for (std::size_t mode = 0; mode < tensor.order(); ++mode)
        cell.coords.push_back(entries.index[mode][i]);
      cells.push_back(std::move(cell));
    }
    if (cells.size() / 2 >= count || (before < count && cells.size() >= count))
      keep_strangest(cells, count);
  };
  Cells all;
  if (count == 0) return all;
  for (Cells& part : scan_model(model, tensor, threads, Cells{}, add))
    std::ranges::move(part, std::back_inserter(all));
  keep_strangest(all, count);
  return all;
}

}  // namespace modeweave::detail
