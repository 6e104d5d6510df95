#include "api/dense_fits.hpp"

#include "api/checks.hpp"
#include "backends/cpu/engines.hpp"
#include "core/blas.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/spectral_start.hpp"
#include "models/cp/standard_form.hpp"
#include "models/tucker/tucker.hpp"
#include "solve/heuristics.hpp"
#include "sparse/fingerprint.hpp"
#include "sparse/from_dense.hpp"

namespace modeweave::detail {
namespace {

// An iteration on the core costs a fraction of one on the array, so it may take many.
constexpr std::size_t kCoreIterations = 1000;
constexpr std::size_t kRacingStarts = 6;
constexpr std::size_t kRaceLength = 15;

// A start is no part of the history, and is simply found again on resuming.
template <class Options>
Options for_core(Options options) {
  options.max_iters = kCoreIterations;
  options.progress = {};
  options.checkpoint.clear();
  options.resume = false;
  return options;
}

template <class Model>
void record_start(Settings& settings, const Model& start, const Shape& core) {
  for (const auto& [name, value] : start.settings) {
    if (name != "float32_iterations") settings[name] = value;
  }
  settings["core_shape"] = std::vector<double>(core.begin(), core.end());
  settings["core_iterations"] = static_cast<std::int64_t>(start.iterations);
}

}  // namespace

// A penalty or a learnt smoothness goes by the noise, most of which a compression leaves out.
bool may_compress(const CpOptions& options) {
  const auto only_bounds = [](const Constraint& own) { return !shapes_columns(own); };
  return options.tol > 0 && options.init.empty() && !options.svd_start && !is_penalised(options) &&
         std::ranges::all_of(options.constraints, only_bounds) && is_on("compression");
}

CpModel<double> cp_on_core(const Compression& tensor, ValueScale values, std::size_t rank,
                           CpOptions options, int threads) {
  options = for_core(std::move(options));
  Team alone;
  Fit fit{rank, options, threads, alone};
  fit.may_widen = true;
  if (!options.starts && is_on("starts")) {
    options.starts = kRacingStarts;
    fit.race_length = kRaceLength;
  }
  const bool is_bounded = options.nonnegative || !options.constraints.empty();
  const auto make = [&](const Bitif*, std::size_t columns) {
    return make_core_engine(tensor, values, is_bounded, columns, threads);
  };
  RawModel<double> raw = fit_cp<double>(is_bounded ? tensor.shape : tensor.core.shape, {make}, fit);
  for (std::size_t mode = 0; !is_bounded && mode < tensor.shape.size(); ++mode)
    raw.factors[mode] = tensor.expanded(mode, raw.factors[mode].view());
  return in_standard_form<double>(std::move(raw), fit);
}

template <class T>
DenseFits<T>::DenseFits(const DenseView<T>& x, const Resources& resources, int threads,
                        bool is_on_card)
    : shape_(x.shape),
      threads_(threads),
      backend_(resources.device == Device::cuda
                   ? make_cuda_dense_backend(x, is_on_card, cuda_place(resources, threads))
                   : make_cpu_dense_backend(x, threads)),
      values_(backend_->values()) {
  require_nonzero(values_);
}

template <class T>
CpModel<T> DenseFits<T>::cp(std::size_t rank, const CpOptions& options) const {
  const SerialBlas serial_blas;
  Team alone;
  CpOptions chosen = options;
  Fit fit{rank, chosen, threads_, alone};
  if (!options.checkpoint.empty())
    fit.tensor_fingerprint = fingerprint(backend_->on_host(), threads_);
  const Shape core = core_shape(shape_, std::vector(shape_.size(), rank));
  const bool compresses = may_compress(options) && compression_pays(shape_, core);
  CpModel<double> start;
  if (compresses) {
    start = cp_on_core(backend_->compressed(core, options.seed), values_, rank, options, threads_);
    scale_columns(start.factors[0].data(), shape_[0], rank, start.weights);
    chosen.starts = 1;
    fit.is_polish = start.stop_reason == StopReason::converged;
  } else if (options.svd_start) {
    start.factors = svd_start(from_dense(backend_->on_host(), LeftOut::zeros, threads_), fit);
  }
  for (const Matrix<double>& factor : start.factors) chosen.init.push_back(factor.view());
  const auto make = [&](const Bitif*, std::size_t columns) { return backend_->cp_engine(columns); };
  fit.may_widen = true;
  CpModel<T> model = in_standard_form<T>(fit_cp<T>(shape_, {make}, fit), fit);
  if (compresses) record_start(model.settings, start, core);
  return model;
}

template <class T>
TuckerModel DenseFits<T>::tucker(const std::vector<std::size_t>& ranks,
                                 const TuckerOptions& options) const {
  const SerialBlas serial_blas;
  Team alone;
  TuckerFit fit(shape_, nullptr, ranks, options, alone, threads_);
  if (!options.checkpoint.empty())
    fit.tensor_fingerprint = fingerprint(backend_->on_host(), threads_);
  const Shape core = core_shape(shape_, ranks);
  const bool compresses = options.tol > 0 && options.init.factors.empty() &&
                          compression_pays(shape_, core) && is_on("compression");
  TuckerModel start;
  if (compresses) {
    const Compression small = backend_->compressed(core, options.seed);
    start = fit_by_hooi(*make_dense_tucker_engine(small.core.view(), 1, values_, 1),
                        {core, nullptr, ranks, for_core(options), alone, 1});
    for (std::size_t mode = 0; mode < core.size(); ++mode)
      start.factors[mode] = small.expanded(mode, start.factors[mode].view());
    fit.options.init = start.view();
  }
  TuckerModel model = fit_by_hooi(*backend_->tucker_engine(), fit);
  if (compresses) record_start(model.settings, start, core);
  return model;
}

template class DenseFits<float>;
template class DenseFits<double>;

}  // namespace modeweave::detail
