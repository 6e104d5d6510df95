// The model grows in stages: the labels' effects, the pairs', and then a few components at a time,
// for as long as the cross-validated error falls. Each stage of each transform is a possible
// member.
#include "core/blas.hpp"
#include "core/flush_subnormals.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "dense/factors.hpp"
#include "models/complete/lanes.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr std::size_t kStages = 3;

// The known cells, clipped to a range that cross-validation can vouch for, in units of a usual one.
struct Targets {
  Matrix<Index> coords;
  std::vector<double> values;  // As they were given, but in that unit.
  double low = 0;
  double high = 0;
  double unit = 1;
  std::array<double, kTransforms> means{};
  std::array<double, kTransforms> deviations{};
  Matrix<float> standard;  // For each cell and transform.

  Targets(const SparseTensor& x, int threads) {
    constexpr std::size_t kExtremes = 10;
    Coo<double> coo = x.to_coo(threads);
    coords = converted<Index>(std::move(coo.coords));
    values = std::move(coo.values);
    const auto nth = [](std::vector<double>& all, std::size_t place) {
      std::ranges::nth_element(all, all.begin() + static_cast<std::ptrdiff_t>(place));
      return all[place];
    };
    std::vector<double> sizes = values;
    const std::size_t spared = std::min(kExtremes - 1, values.size() / 100);
    low = nth(sizes, spared);
    high = nth(sizes, values.size() - 1 - spared);
    for (double& size : sizes) size = std::abs(std::clamp(size, low, high));
    std::erase(sizes, 0);
    if (!sizes.empty()) unit = std::max(nth(sizes, sizes.size() / 2), 1e-15 * std::max(high, -low));
    for (double& value : values) value = std::clamp(value / unit, -1e140, 1e140);
    low /= unit;
    high /= unit;
    standard = Matrix<float>(values.size(), kTransforms);
    parallel_for(kTransforms, threads, [&](std::size_t t, std::size_t) { standardize(t); });
  }

  void standardize(std::size_t t) {
    const auto count = static_cast<double>(values.size());
    std::vector<double> own;
    own.reserve(values.size());
    for (const double value : values) own.push_back(transformed(t, std::clamp(value, low, high)));
    means[t] = std::accumulate(own.begin(), own.end(), 0.0) / count;
    for (double& value : own) value -= means[t];
    deviations[t] = std::sqrt(inner_product(own, own) / count) + 1e-150;
    for (std::size_t cell = 0; cell < own.size(); ++cell)
      standard(cell, t) = static_cast<float>(own[cell] / deviations[t]);
  }

  [[nodiscard]] Buffer<ByFit> lanes(std::uint64_t seed) const {
    Buffer<ByFit> all(values.size());
    for (std::size_t cell = 0; cell < all.size(); ++cell) {
      for (std::size_t lane = 0; lane < kFoldLane; ++lane)
        all[cell].v[lane] = standard(cell, lane / (kFolds + 1));
      all[cell].v[kFoldLane] = static_cast<float>(mix(mix(seed) + cell) % kFolds);
    }
    return all;
  }
};

// One transform's model at one stage. It is that of the lane that has all the cells.
struct Member {
  std::size_t transform = 0;
  double error = HUGE_VAL;           // Cross-validated, as a fraction of the transformed variance.
  std::vector<float> held_out = {};  // Each cell's prediction by the fold that left it out.
  std::vector<std::vector<float>> effects = {};
  std::vector<Matrix<float>> factors = {};
  std::size_t rank = 0;
};

class GrowingModel final : public Solver {
 public:
  GrowingModel(const Targets& targets, const Shape& shape, std::uint64_t seed, int threads)
      : targets_(targets),
        shape_(shape),
        seed_(seed),
        fits_(targets.coords, shape, targets.lanes(seed), threads) {}

  void start() override {}

  void update(std::size_t /*mode*/) override {
    // A stage goes on while a sweep lowers the error by this fraction.
    constexpr double kProgress = 0.02;
    // One alone would often find nothing, where several share out what there is.
    constexpr std::size_t kComponentsAtOnce = 4;
    constexpr std::size_t kMostComponents = 24;
    const FlushSubnormals flush;
    stage_ = std::min(iterations_++, kStages - 1);
    if (stage_ == 1) fits_.add_pair_effects();
    if (stage_ < 2) {
      for (int pass = 0; pass < (stage_ == 0 ? 3 : 5); ++pass) fits_.sweep_effects();
      return;
    }
    const bool is_settled =
        fits_.components.empty() || errors_.back() > (1 - kProgress) * errors_.end()[-2];
    if (is_settled && fits_.components.size() < kMostComponents) {
      const std::size_t first = fits_.components.size();
      for (std::size_t n = 0; n < kComponentsAtOnce; ++n)
        fits_.add_component(mix(mix(seed_) + fits_.components.size()));
      for (int pass = 0; pass < 4; ++pass) {
        for (std::size_t r = first; r < fits_.components.size(); ++r)
          fits_.sweep_component(r, false);
      }
    }
    for (int pass = 0; pass < 3; ++pass) {
      for (std::size_t r = 0; r < fits_.components.size(); ++r) fits_.sweep_component(r);
      fits_.sweep_effects();
    }
  }

  // Its fit is that of the best members so far, so it levels off when they stop changing.
  Iterate end_iteration() override {
    std::array<double, kTransforms> errors{};
    for (const ByFit& left : fits_.residuals) {
      const auto fold = static_cast<std::size_t>(left.v[kFoldLane]);
      for (std::size_t t = 0; t < kTransforms; ++t)
        errors[t] += left.v[lane_of(t, fold)] * left.v[lane_of(t, fold)];
    }
    double best = 1;
    errors_.push_back(1);
    for (std::size_t t = 0; t < kTransforms; ++t) {
      errors[t] /= static_cast<double>(fits_.residuals.size());
      if (errors[t] < members[stage_ * kTransforms + t].error)
        members[stage_ * kTransforms + t] = member_of(t, errors[t]);
      errors_.back() *= std::cbrt(errors[t]);
      best *= std::cbrt(members[stage_ * kTransforms + t].error);
    }
    return {.fit = -std::log(best + 1e-10) / 2, .reported = 1 - std::sqrt(best)};
  }

  // It has one start and no checkpoint, so nothing is ever loaded.
  void serialize(const Archive& /*archive*/) override {}

  [[nodiscard]] const std::vector<std::uint64_t>& keys(std::size_t effect) const {
    static const std::vector<std::uint64_t> kNone;
    return effect < fits_.effects.size() ? fits_.effects[effect].groups.keys : kNone;
  }

  std::array<Member, kStages * kTransforms> members;

 private:
  [[nodiscard]] Member member_of(std::size_t t, double error) const {
    const auto size = static_cast<float>(targets_.deviations[t]);
    Member member{t, error, std::vector<float>(fits_.residuals.size())};
    for (std::size_t cell = 0; cell < member.held_out.size(); ++cell) {
      const ByFit& left = fits_.residuals[cell];
      member.held_out[cell] = targets_.standard(cell, t) -
                              left.v[lane_of(t, static_cast<std::size_t>(left.v[kFoldLane]))];
    }
    for (const Effect& effect : fits_.effects) {
      std::vector<float>& own = member.effects.emplace_back(effect.values.size());
      for (std::size_t group = 0; group < own.size(); ++group)
        own[group] = size * effect.values[group].v[lane_of(t, kFolds)];
    }
    member.rank = fits_.components.size();
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      Matrix<float>& factor =
          member.factors.emplace_back(shape_[mode] + std::size_t{1}, member.rank);
      for (std::size_t r = 0; r < member.rank; ++r) {
        const LaneColumn& column = fits_.components[r][mode];
        for (std::size_t i = 0; i < factor.rows(); ++i)
          factor(i, r) =
              (mode == 0 ? size : 1) *
              (i < shape_[mode] ? column.rows[i].mean : column.prior.mean).v[lane_of(t, kFolds)];
      }
    }
    return member;
  }

  const Targets& targets_;
  const Shape& shape_;
  std::uint64_t seed_;
  LaneFits fits_;
  std::size_t iterations_ = 0;
  std::size_t stage_ = 0;
  std::vector<double> errors_;  // Their geometric mean over the transforms, by iteration.
};

// Non-negative least squares of the clipped values on the members' held-out predictions. The
// weights need not sum to 1, which corrects the transforms' bias, and with none it is the mean.
class Blender {
 public:
  Blender(const Targets& targets, std::span<const Member> members, int threads)
      : targets_(targets),
        centred_(members.size() + 1, targets.values.size(), 0),
        means_(centred_.rows()) {
    parallel_for(centred_.rows(), threads, [&](std::size_t m, std::size_t) {
      const std::span row(&centred_(m, 0), centred_.cols());
      if (m == members.size()) std::ranges::copy(targets.values, row.begin());
      for (std::size_t cell = 0; m < members.size() && cell < members[m].held_out.size(); ++cell) {
        const std::size_t t = members[m].transform;
        row[cell] =
            untransformed(t, targets.means[t] + targets.deviations[t] * members[m].held_out[cell]);
      }
      for (double& value : row) means_[m] += (value = std::clamp(value, targets.low, targets.high));
      means_[m] /= static_cast<double>(row.size());
      for (double& value : row) value -= means_[m];
    });
    gram_ = product_of(centred_.view(), centred_.view().transposed());
  }

  // Of the first members. Each that it takes must pay for itself, as by Akaike's criterion.
  [[nodiscard]] std::vector<double> weights(std::size_t count) const {
    const std::size_t last = gram_.rows() - 1;
    std::vector<double> best(last);
    double least = gram_(last, last);
    for (std::size_t subset = 1; subset < std::size_t{1} << count; ++subset) {
      ModeOrder chosen = natural_order(count);
      std::erase_if(chosen, [&](std::size_t m) { return (subset >> m & 1) == 0; });
      const Factor columns = columns_at(gram_, chosen);
      const Factor right =
          converted<double>(MatrixView<double>{&columns(last, 0), 1, chosen.size()});
      const Factor found =
          solved(columns_at(converted<double>(columns.view().transposed()), chosen), right);
      const double error =
          std::max(gram_(last, last) - inner_product(cells_of(found), cells_of(right)),
                   1e-12 * gram_(last, last)) *
          (1 + 6 * static_cast<double>(chosen.size()) / static_cast<double>(centred_.cols()));
      if (!(error < least && std::ranges::min(cells_of(found)) > 0)) continue;
      least = error;
      best.assign(last, 0);
      for (std::size_t n = 0; n < chosen.size(); ++n) best[chosen[n]] = found(0, n);
    }
    return best;
  }

  [[nodiscard]] double constant(const std::vector<double>& weights) const {
    return means_.back() - std::inner_product(weights.begin(), weights.end(), means_.begin(), 0.0);
  }

  // The RMSE against the values as they were given.
  [[nodiscard]] double error(const std::vector<double>& weights) const {
    const Factor blend =
        times({weights.data(), 1, weights.size()},
              MatrixView<double>{centred_.data(), weights.size(), centred_.cols()});
    double squares = 0;
    for (std::size_t cell = 0; cell < blend.cols(); ++cell) {
      const double error = std::clamp(means_.back() + blend(0, cell), targets_.low, targets_.high) -
                           targets_.values[cell];
      squares += error * error;
    }
    return std::sqrt(squares / static_cast<double>(blend.cols()));
  }

 private:
  const Targets& targets_;
  Factor centred_;  // A row for each member, and one for the values.
  std::vector<double> means_;
  Factor gram_;
};

void gather(CompletionModel& model, const GrowingModel& grown,
            const std::vector<const Member*>& members, const Shape& shape) {
  std::size_t width = members.size();
  for (const Member* member : members) width += member->rank;
  const auto copy_effects = [&](Matrix<float>& table, std::size_t effect) {
    for (std::size_t m = 0; m < members.size(); ++m) {
      const std::vector<std::vector<float>>& own = members[m]->effects;
      for (std::size_t i = 0; effect < own.size() && i < own[effect].size(); ++i)
        table(i, m) = own[effect][i];
    }
  };
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    Matrix<float>& rows = model.rows.emplace_back(shape[mode] + std::size_t{1}, width, 0);
    copy_effects(rows, mode);
    for (std::size_t i = 0; i < rows.rows(); ++i) {
      float* out = rows.data() + i * width + members.size();
      for (const Member* member : members)
        out = std::copy_n(member->factors[mode].data() + i * member->rank, member->rank, out);
    }
  }
  for (std::size_t effect = shape.size(); effect < shape.size() * (shape.size() + 1) / 2;
       ++effect) {
    model.pairs.push_back(grown.keys(effect));
    copy_effects(model.pair_effects.emplace_back(model.pairs.back().size(), members.size(), 0),
                 effect);
  }
}

}  // namespace

CompletionModel complete(const SparseTensor& x, const FitOptions& options,
                         const Resources& resources) {
  // It stops once this many iterations in a row each lower the error by less than this fraction.
  constexpr Plateau kStop{5e-4, 2};
  const int threads = require_cpu("complete", resources);
  check_options(options);
  const Shape& shape = x.shape();
  if (x.order() < 2) refuse("complete needs at least two modes");
  if (x.nnz() == 0) refuse("no cell is observed: there is nothing to fit");
  if (x.nnz() > kMaxDimension / 2) refuse("complete takes at most 2^31 cells");
  require_memory(static_cast<double>(x.nnz() * (200 + 20 * x.order() * x.order())) +
                     1000 * std::accumulate(shape.begin(), shape.end(), 0.0),
                 "complete");
  const SerialBlas serial_blas;
  const Targets targets(x, threads);
  auto [grown, trace] = drive_starts(
      [&](std::size_t) {
        return std::make_unique<GrowingModel>(targets, shape, options.seed, threads);
      },
      {{0}, kStop}, options);
  CompletionModel model;
  static_cast<FitRecord&>(model) =
      record_of(std::move(trace), "a blend of effects and CP", {.tol = 0});

  const Blender blender(targets, grown->members, threads);
  std::vector<double> weights;
  for (std::size_t stage = 0; stage <= kStages; ++stage) {
    weights = blender.weights(stage * kTransforms);
    model.errors.push_back(targets.unit * blender.error(weights));
  }
  model.validation = {model.errors.back(), model.errors.front()};
  const double size =
      std::sqrt(inner_product(targets.values, targets.values) / static_cast<double>(x.nnz()));
  model.fit = model.history.back() = size > 0 ? 1 - model.errors.back() / targets.unit / size : 1;
  model.range = {targets.unit * targets.low, targets.unit * targets.high, targets.unit,
                 blender.constant(weights)};
  std::vector<const Member*> members;
  std::vector<double> table;
  for (std::size_t m = 0; m < weights.size(); ++m) {
    if (weights[m] == 0) continue;
    const Member& own = *members.emplace_back(&grown->members[m]);
    table.insert(table.end(), {static_cast<double>(own.transform), targets.means[own.transform],
                               weights[m], static_cast<double>(own.rank)});
  }
  model.members = converted<double>(MatrixView<double>{table.data(), members.size(), 4});
  gather(model, *grown, members, shape);
  if (members.empty() && targets.low < targets.high)
    model.warnings.emplace_back(
        "the labels predict the values no better than their mean, so every cell gets the mean");
  return model;
}

}  // namespace modeweave
