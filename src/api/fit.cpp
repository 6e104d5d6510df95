#include "api/fit.hpp"

#include "api/checks.hpp"
#include "backends/cpu/engines.hpp"
#include "backends/cpu/sparse_engine.hpp"
#include "backends/cuda/backends.hpp"
#include "backends/distributed/engine.hpp"
#include "backends/distributed/shards.hpp"
#include "backends/fpga/backends.hpp"
#include "io/crc32.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/spectral_start.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/value_range.hpp"
#include "models/tucker/tucker.hpp"
#include "sparse/build.hpp"
#include "sparse/fingerprint.hpp"
#include "sparse/with_zeros.hpp"

namespace modeweave::detail {
namespace {

template <class T>
std::unique_ptr<Engine<T>> make_engine(const Bitif& shard, std::size_t rank,
                                       const Resources& resources, Team& team, EngineCounts& counts,
                                       int threads) {
  if (resources.device == Device::cuda)
    return make_cuda_engine<T>(shard, rank, team, cuda_place(resources, threads));
  if (team.size() > 1) return make_distributed_engine<T>(shard, rank, team, counts, threads);
  return std::make_unique<SparseEngine<T>>(shard, rank, measure_values(shard, threads), threads);
}

// The kernel's sums are float32, so a method must judge its rounding as float32's, whatever T is.
template <class T>
CpModel<T> cp_on_fpga(const Fit& fit, Device device, EngineCounts& counts) {
  const std::unique_ptr<fpga::Card> card = open_fpga(device);
  const auto make = [&](const Bitif*, std::size_t) {
    return make_fpga_engine(*fit.cells, fit.rank, *card, counts, fit.threads);
  };
  CpModel<T> model = in_standard_form<T>(fit_cp<float>(fit.cells->shape, {make}, fit), fit);
  if (device == Device::fpga_sim && counts.fpga_products != 0) {
    model.cycles_per_nonzero = static_cast<double>(counts.fpga_cycles) /
                               static_cast<double>(counts.fpga_products * fit.cells->nnz);
  }
  return model;
}

std::uint64_t joint_fingerprint(const Bitif& shard, bool zeros_count, Team& team, int threads) {
  const Buffer<std::uint64_t> parts = team.gather_one(fingerprint(shard, zeros_count, threads));
  return std::reduce(parts.begin(), parts.end());
}

// Processes that disagreed on their options would wait at different exchanges.
template <class Options>
void check_agreement(const Options& o, const std::string& others, Team& team) {
  const Buffer<std::uint32_t> all =
      team.gather_one(crc32(concat(std::hexfloat, o.seed, ' ', o.max_iters, ' ', o.tol,
                                   o.checkpoint.empty(), o.resume, others)));
  if (std::ranges::min(all) != std::ranges::max(all))
    refuse("the processes were given different ranks, options or starts");
}

std::string options_as_text(const CpOptions& o) {
  std::string text = concat(std::hexfloat, static_cast<int>(o.loss), static_cast<int>(o.missing),
                            o.nonnegative, o.svd_start, o.goal == Goal::components,
                            o.starts.value_or(0), ' ', fingerprint_of_constraints(o));
  for (const double number : {o.reg.value_or(-1), o.l1, o.validation, o.huber_delta.value_or(-1)})
    text += concat(std::hexfloat, ' ', number);
  for (const std::size_t mode : o.mode_order) text += concat(' ', mode);
  for (const std::size_t mode : o.frozen) text += concat(',', mode);
  for (const MatrixView<double>& start : o.init) text += concat(';', fingerprint(start));
  return text;
}

}  // namespace

EngineMaker on_cpu(int threads) {
  return [threads](const Bitif& tensor, std::size_t rank) {
    return std::make_unique<SparseEngine<double>>(tensor, rank, measure_values(tensor, threads),
                                                  threads);
  };
}

Bitif with_every_cell(const Bitif& shard, Team& team, int threads) {
  constexpr double kBytesToSortACell = 32;
  const double cells = cells_in(shard.shape);
  require_memory(kBytesToSortACell * cells / static_cast<double>(team.size()),
                 "all the zeros, which this loss visits unless missing='unknown',");
  const auto count = static_cast<std::uint64_t>(cells);
  WithZeros source(shard, team.shard_start(count), team.shard_start(count, 1));
  const BuildOptions options{.duplicates = Duplicates::sum, .threads = threads};
  return team.size() > 1 ? redistribute(source, options, team) : build(source, options);
}

template <class T>
CpModel<T> cp_of_shard(const Bitif& shard, std::size_t rank, const CpOptions& options,
                       const Resources& asked, Team& team, EngineCounts& counts) {
  const Resources resources = with_own_card(beside(shard, work_of(options), asked), team);
  const int threads = require_support(work_of(options), resources, team.size());
  check_cp_arguments(shard.shape, rank, options);
  if (team.size() > 1)
    check_agreement(options, concat(rank, ' ', sizeof(T), options_as_text(options)), team);
  check_range(options.loss, options.missing, shard, team, threads);
  CpOptions chosen = options;
  // A simulation is never cheap.
  if (resources.device == Device::fpga_sim) chosen.starts = options.starts.value_or(1);
  Fit fit{rank, chosen, threads, team, &shard};
  const std::vector<Matrix<double>> start =
      options.svd_start ? svd_start(shard, fit) : std::vector<Matrix<double>>();
  for (const Matrix<double>& factor : start) chosen.init.push_back(factor.view());
  if (!options.checkpoint.empty())
    fit.tensor_fingerprint =
        joint_fingerprint(shard, options.missing == Missing::unknown, team, threads);
  Bitif filled;
  if (lacks_zeros(options, fit.count(shard), shard.shape)) {
    filled = with_every_cell(shard, team, threads);
    fit.cells = &filled;
  }
  if (resources.device == Device::cuda && team.size() > 1) {
    // Every card then has a row for every index.
    BitifSource source(*fit.cells, 0, fit.cells->blocks());
    filled = build(source, {.traversal = Traversal::lexicographic,
                            .mode_order = shortest_first(shard.shape),
                            .threads = threads});
    fit.cells = &filled;
  }
  if (is_fpga(resources.device)) return cp_on_fpga<T>(fit, resources.device, counts);
  fit.may_widen = true;
  const auto maker = [&]<class Real>(Real) {
    return [&](const Bitif* cells, std::size_t columns) {
      return make_engine<Real>(*cells, columns, resources, team, counts, threads);
    };
  };
  EngineMakers<T> engines{maker(T{}), maker(0.0F)};
  if (resources.device == Device::cpu) {
    engines.make_core = [](const Compression& core, ValueScale values, std::size_t columns) {
      return make_core_engine(core, values, false, columns, 1);
    };
  }
  return in_standard_form<T>(fit_cp<T>(shard.shape, engines, fit), fit);
}

template CpModel<float> cp_of_shard(const Bitif&, std::size_t, const CpOptions&, const Resources&,
                                    Team&, EngineCounts&);
template CpModel<double> cp_of_shard(const Bitif&, std::size_t, const CpOptions&, const Resources&,
                                     Team&, EngineCounts&);

TuckerModel tucker_of_shard(const Bitif& shard, const std::vector<std::size_t>& ranks,
                            const TuckerOptions& options, const Resources& asked, Team& team,
                            EngineCounts& counts) {
  const Resources resources = beside(shard, work_of(options), asked);
  const int threads = require_support(work_of(options), resources, team.size());
  TuckerFit fit(shard.shape, &shard, ranks, options, team, threads);
  std::string others = concat(static_cast<int>(options.dtype), static_cast<int>(options.missing),
                              options.nonnegative, options.validation);
  for (const std::size_t rank : ranks) others += concat(' ', rank);
  for (const MatrixView<double>& start : options.init.factors)
    others += concat(';', fingerprint(start));
  others += concat(
      ';', fingerprint(MatrixView<double>{options.init.core.data(), options.init.core.size(), 1}));
  check_agreement(options, others, team);
  if (!options.checkpoint.empty())
    fit.tensor_fingerprint =
        joint_fingerprint(shard, options.missing == Missing::unknown, team, threads);
  return fit_tucker(
      [&](const Bitif& cells) {
        return make_engine<double>(cells, 0, resources, team, counts, threads);
      },
      fit);
}

}  // namespace modeweave::detail
