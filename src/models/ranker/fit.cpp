// The driver follows the penalty down from a strong one, for as long as held-out cells
// gain by it. Its last iterations take those cells in too, with shorter steps.
#include "core/blas.hpp"
#include "core/memory.hpp"
#include "models/ranker/held_out.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

// Adagrad's. A query with centres starts nearer its answer, and takes half.
constexpr double kLinkRate = 0.25;
constexpr double kFirstPenalty = 0.1;
constexpr double kLeastPenalty = 1e-3;
constexpr double kPenaltyStep = 2.2;
// A new penalty must gain this fraction, since the further passes alone gain a little.
constexpr double kMargin = 0.01;
// Fewer held-out cells than this could choose nothing.
constexpr std::size_t kLeastHeldOut = 20;

void check_ranker(const Shape& shape, const RankerOptions& options) {
  if (shape.size() < 2) refuse("a ranker needs at least two modes");
  check_mode(options.target, shape.size());
  check_rank(options.rank.value_or(1));
  check_stopping(options.max_iters, 0);
  if (options.negatives == 0) refuse("negatives must be at least 1");
  if (const double penalty = options.penalty.value_or(0); !(penalty >= 0 && penalty < 1e6))
    refuse("the penalty is ", penalty, ", but must be 0 or more, and finite");
  if (!options.same) return;
  check_mode(*options.same, shape.size());
  if (*options.same == options.target || shape[*options.same] != shape[options.target])
    refuse("the mode that is the same as the target must be another, of the same dimension");
}

// Its vectors have their shapes, but no values yet.
RankerModel empty_ranker(const Shape& shape, const RankerOptions& options) {
  RankerModel model;
  model.target = options.target;
  model.is_same = options.same.has_value();
  Shape others = shape;
  others[model.target] = 0;
  model.main = options.same.value_or(
      static_cast<std::size_t>(std::ranges::max_element(others) - others.begin()));
  // A link has no neighbourhood term, so its vectors are longer. The rest goes by what they cost.
  const double labels = std::accumulate(shape.begin(), shape.end(), 0.0);
  const std::size_t usual = labels < 1e3 ? 96 : labels < 1e6 ? 48 : 24;
  const std::size_t rank = options.rank.value_or(model.is_same ? 2 * usual : usual);
  require_memory(labels * (64 * static_cast<double>(rank) + 3000), "a ranker of these labels");
  Shape sizes = shape;
  if (model.is_same && shape.size() == 2) sizes.push_back(0);
  for (std::size_t mode = 0; mode < sizes.size(); ++mode) {
    const bool has_directions = model.is_same && mode != model.main && mode != model.target;
    model.vectors.emplace_back((sizes[mode] + std::size_t{1}) * (has_directions ? 2 : 1), 2 * rank);
  }
  model.main_neighbours = Matrix<float>(shape[model.main] + std::size_t{1}, 0);
  model.target_neighbours = Matrix<float>(shape[model.target] + std::size_t{1}, 0);
  model.weights = {1, 0, 0, options.penalty.value_or(kFirstPenalty)};
  return model;
}

// Those above zero, and their weights, of which the usual one is 1.
Coo<double> weighted_cells(const SparseTensor& x, int threads) {
  Coo<double> coo = x.to_coo(threads);
  std::size_t kept = 0;
  for (std::size_t cell = 0; cell < coo.values.size(); ++cell) {
    if (coo.values[cell] < 0)
      refuse("a value is ", coo.values[cell], ", but a ranker's must be 0 or more");
    if (coo.values[cell] == 0) continue;
    std::copy_n(&coo.coords(cell, 0), x.order(), &coo.coords(kept, 0));
    coo.values[kept++] = coo.values[cell];
  }
  if (kept == 0) refuse("the tensor is all zeros: there is nothing to fit");
  coo.values.resize(kept);
  std::vector<double> sorted = coo.values;
  std::ranges::nth_element(sorted, sorted.begin() + static_cast<std::ptrdiff_t>(kept / 2));
  for (double& value : coo.values) value = std::log2(1 + std::min(value / sorted[kept / 2], 1e6));
  return coo;
}

class RankerSolver final : public Solver {
 public:
  RankerSolver(RankerModel& model, const Coo<double>& cells, const Shape& shape,
               const RankerOptions& options, int threads)
      : model_(model),
        cells_(cells),
        view_{cells.coords.data(), cells.values.size(), shape.size()},
        modes_(model.is_same ? ModeOrder{model.target, model.main} : ModeOrder{model.target}),
        held_out_(view_, shape, modes_, kLeastHeldOut, options.seed, threads),
        rows_(rows_with(0)),
        trainer_(model.view(), VectorPlaces(model.view(), shape.size(), model.target), rows_,
                 options, threads),
        seed_(options.seed),
        threads_(threads) {
    // An iteration is long enough to show progress, and to cost more than its test.
    const auto labels = static_cast<double>(shape[model.target]);
    const double wanted =
        std::max(model.is_same ? 1.5e7 : 3e7,
                 1.3 * static_cast<double>(held_out_.count() * modes_.size()) * labels) /
        std::min(labels, static_cast<double>(options.negatives));
    passes_ = static_cast<std::size_t>(
        std::clamp(std::ceil(wanted / static_cast<double>(rows_.weights.size())), 1.0, 30.0));
  }

  [[nodiscard]] bool holds_out() const { return held_out_.count() != 0; }
  [[nodiscard]] double penalty() const { return model_.weights[3]; }
  // Each attempt begins from the best model so far, whose penalty shows whether the last one won.
  bool lowers_penalty() {
    if (penalty() != last_tried_ || penalty() < kLeastPenalty) return false;
    model_.weights[3] = last_tried_ /= kPenaltyStep;
    best_mrrs_.push_back(0);
    handicap_ *= 1 - kMargin;
    return true;
  }

  void start() override {}

  // In a polish, the steps shrink to nothing, which frees the model of their noise.
  void update(std::size_t /*mode*/) override {
    const double usual = model_.is_same ? kLinkRate : kLinkRate / 2;
    const double fall = is_polishing_ ? usual / 4 / static_cast<double>(passes_) : 0;
    for (std::size_t pass = 0; pass < passes_; ++pass) {
      const double rate =
          is_polishing_ ? std::max(usual / 2 - fall * polish_passes_++, fall) : usual;
      trainer_.pass(rows_, penalty(), rate, rate - fall);
    }
    model_.vectors = trainer_.with_centres();
  }

  // Its fit is the best of this penalty's, so that levels off when the held-out cells stop gaining.
  Iterate end_iteration() override {
    if (is_polishing_ || !holds_out()) return {.fit = 0, .reported = last_.mrr};
    last_ = held_out_.ranks(model_.view(), {{{1, 0, 0}}})[0];
    best_mrrs_.back() = std::max(best_mrrs_.back(), last_.mrr);
    return {.fit = std::log(best_mrrs_.back() + 1e-9),
            .reported = last_.mrr,
            .held_out = 1 - handicap_ * last_.mrr};
  }

  void serialize(const Archive& archive) override {
    archive.each("table", trainer_.tables);
    archive.each("squares", trainer_.squares);
    archive("handicap", handicap_);
    archive("penalty", model_.weights[3]);
  }

  // The search is over, so it chooses the blend while the held-out cells are still new to it.
  void train_on(const SplitTensor* split) override {
    if (split != nullptr || std::exchange(is_polishing_, true)) return;
    model_.vectors = trainer_.with_centres();
    if (holds_out()) choose_blend();
    refine_penalty();
    // In a short polish, they would not catch up with the other rows.
    rows_ = rows_with(passes_ < 4 ? 2 : 1);
    set_neighbours(model_.weights[1] != 0);
  }

 private:
  // With this many copies of each held-out cell. It counts each label's popularity in them.
  TrainingRows rows_with(int copies) {
    TrainingRows rows;
    model_.popularity = Matrix<float>(model_.target_neighbours.rows() - 1, modes_.size(), 0);
    for (std::size_t direction = 0; direction < modes_.size(); ++direction) {
      const VectorPlaces places(model_.view(), view_.cols, modes_[direction]);
      std::vector<Index> own(places.tables().size());
      for (std::size_t cell = 0; cell < view_.rows; ++cell) {
        places.write(view_, cell, own.data());
        for (int copy = 0; copy < (held_out_.has(cell) ? copies : 1); ++copy) {
          rows.places.insert(rows.places.end(), own.begin(), own.end());
          rows.weights.push_back(static_cast<float>(cells_.values[cell]));
          model_.popularity(own.back(), direction) += copy == 0 ? 1 : 0;
        }
      }
    }
    return rows;
  }

  void set_neighbours(bool is_wanted) {
    const std::size_t mains = model_.main_neighbours.rows();
    model_.main_neighbours = Matrix<float>(mains, 0);
    model_.target_neighbours = Matrix<float>(model_.popularity.rows() + 1, 0);
    if (!is_wanted) return;
    const LabelPairs pairs = distinct_pairs(rows_, view_.cols);
    model_.target_neighbours =
        neighbour_basis(pairs, mains, model_.target_neighbours.rows(), seed_, threads_);
    model_.main_neighbours = neighbourhoods(pairs, mains, model_.target_neighbours.view());
  }

  // To the top of the parabola through the best penalty and its neighbours.
  void refine_penalty() {
    if (best_mrrs_.size() < 3 || penalty() == last_tried_) return;
    const auto* const last = &best_mrrs_.back();
    const double bend = 2 * last[-1] - last[0] - last[-2];
    if (bend > 0)
      model_.weights[3] /=
          std::pow(kPenaltyStep, std::clamp((last[0] - last[-2]) / bend / 2, -0.5, 0.5));
  }

  // Popularity alone is one of the blends, so the model never loses to it.
  void choose_blend() {
    std::vector<ScoreWeights> blends{{0, 0, 1}, {1, 0, 0}};
    set_neighbours(!model_.is_same);
    for (int step = 0; !model_.is_same && step < 10; ++step)
      blends.push_back({1, std::ldexp(1, step), 0});
    const std::vector<HeldOutRanks> found = held_out_.ranks(model_.view(), blends);
    const auto best = std::ranges::max_element(found, {}, &HeldOutRanks::gain);
    std::ranges::copy(blends[static_cast<std::size_t>(best - found.begin())],
                      model_.weights.begin());
    last_ = *best;
    model_.validation = {1 - last_.mrr, 1 - found[0].mrr};
    if (best == found.begin())
      model_.warnings.emplace_back(
          "the other modes tell no more of the target than its popularity does, so it goes by "
          "that");
  }

  RankerModel& model_;
  const Coo<double>& cells_;
  MatrixView<std::int64_t> view_;
  ModeOrder modes_;  // Those that it ranks.
  HeldOutCells held_out_;
  TrainingRows rows_;
  Trainer trainer_;
  std::uint64_t seed_;
  int threads_;
  std::size_t passes_ = 1;
  bool is_polishing_ = false;
  int polish_passes_ = 0;
  HeldOutRanks last_;
  std::vector<double> best_mrrs_{0};  // For each penalty.
  double handicap_ = 1;
  double last_tried_ = kFirstPenalty;
};

}  // namespace

RankerModel ranker(const SparseTensor& x, const RankerOptions& options,
                   const Resources& resources) {
  // A penalty's attempt ends when an iteration raises the held-out MRR by less than this fraction.
  constexpr Plateau kStop{0.015};
  const int threads = require_cpu("the ranker", resources);
  check_ranker(x.shape(), options);
  const Coo<double> cells = weighted_cells(x, threads);
  RankerModel model = empty_ranker(x.shape(), options);
  const SerialBlas serial_blas;
  RankerSolver solver(model, cells, x.shape(), options, threads);
  // The solver has its own held-out cells, so this only tells the driver that there are some.
  const SplitTensor marker;
  Search search{.modes = {0}, .stop = kStop, .splits = {&marker}};
  if (!options.penalty && solver.holds_out())
    search.escapes = {
        {"lower_penalty", [&](Solver&, const Situation&) { return solver.lowers_penalty(); }}};
  Team alone;
  // With five iterations or more, the driver has room to search and then to polish.
  Trace trace = drive(
      [&](std::size_t, bool) -> Solver& { return solver; }, search,
      {std::max<std::size_t>(options.max_iters, 5), options.progress, check_interrupt}, alone);
  FitRecord record =
      record_of(std::move(trace), "Adagrad on a sampled softmax", {.max_iters = options.max_iters});
  record.validation = model.validation;
  record.warnings.insert(record.warnings.end(), model.warnings.begin(), model.warnings.end());
  if (!solver.holds_out())
    record.warnings.emplace_back("too few rows can be held out, so nothing has checked this model");
  record.settings["penalty"] = solver.penalty();
  record.settings["neighbourhood"] = model.weights[1];
  record.settings["rank"] = static_cast<std::int64_t>(model.vectors[model.target].cols() / 2);
  static_cast<FitRecord&>(model) = std::move(record);
  return model;
}

}  // namespace modeweave
