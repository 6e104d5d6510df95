#include "models/ranker/training.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/errors.hpp"
#include "core/flush_subnormals.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

using Centre = VectorColumn::Centre;

// A whole number of the thin product's panels.
constexpr std::size_t kShareRows = 240;
// A share of links has one relation, so a batch needs more of them.
constexpr std::size_t kLinkShareRows = 96;
constexpr std::size_t kBatchRows = 960;
// A pass has at least this many batches, where the rows allow.
constexpr std::size_t kLeastBatches = 64;

void step_vector(float* vector, const float* gradient, std::size_t width, float* squares,
                 float rate) {
#pragma omp simd
  for (std::size_t j = 0; j < width; ++j) {
    squares[j] += gradient[j] * gradient[j];
    vector[j] -= rate * gradient[j] / std::sqrt(squares[j] + 1e-20F);
  }
}

void shuffle(ModeOrder& items, std::uint64_t& random) {
  for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[mix(random++) % i]);
}

}  // namespace

VectorPlaces::VectorPlaces(const RankerView& model, std::size_t order, std::size_t answer)
    : is_reverse_(answer != model.target) {
  const bool has_directions = model.is_same && order == 2;
  if (order + (has_directions ? 1 : 0) != model.vectors.size())
    refuse("the coordinates have ", order, " modes, which is not the model's number");
  if (std::max(model.target, model.main) >= order || model.target == model.main ||
      model.weights.size() != 4)
    refuse("the model's arrays do not match");
  if (is_reverse_ && !(model.is_same && answer == model.main))
    refuse("this ranker ranks only its target",
           model.is_same ? ", and the mode that is the same" : "");
  modes_ = natural_order(model.vectors.size());
  std::erase_if(modes_,
                [&](std::size_t mode) { return mode == model.target || mode == model.main; });
  modes_.insert(modes_.begin(), is_reverse_ ? model.target : model.main);
  modes_.push_back(answer);
  const MatrixView<float> targets = model.vectors[model.target];
  bool is_whole = targets.cols % 2 == 0 && model.popularity.rows + 1 == targets.rows &&
                  model.popularity.cols == (model.is_same ? 2 : 1) &&
                  model.target_neighbours.rows == targets.rows &&
                  model.main_neighbours.cols == model.target_neighbours.cols &&
                  model.main_neighbours.rows == model.vectors[model.main].rows;
  for (const std::size_t mode : modes_) {
    const bool is_end = mode == model.target || mode == model.main;
    tables_.push_back(model.is_same && is_end ? model.target : mode);
    const MatrixView<float> table = model.vectors[tables_.back()];
    sizes_.push_back(table.rows / (model.is_same && !is_end ? 2 : 1));
    is_whole =
        is_whole && sizes_.back() != 0 && table.cols == targets.cols && table.col_stride == 1;
  }
  if (!is_whole) refuse("the model's arrays do not match");
}

void VectorPlaces::write(MatrixView<std::int64_t> cells, std::size_t cell, Index* places) const {
  for (std::size_t c = 0; c < modes_.size(); ++c) {
    const std::size_t index =
        modes_[c] < cells.cols ? static_cast<std::size_t>(cells(cell, modes_[c])) : 0;
    const bool turns = is_reverse_ && c != 0 && c + 1 != modes_.size();
    places[c] = static_cast<Index>(std::min(index, sizes_[c] - 1) + (turns ? sizes_[c] : 0));
  }
}

Trainer::Trainer(const RankerView& model, const VectorPlaces& places, const TrainingRows& rows,
                 const RankerOptions& options, int threads)
    : sampler_(rows, places.tables().size(), model.popularity.rows, model.is_same,
               options.negatives),
      share_rows_(std::clamp<std::size_t>(rows.weights.size() / kLeastBatches / 48 * 48, 48,
                                          model.is_same ? kLinkShareRows : kShareRows)),
      is_same_(model.is_same),
      random_(mix(options.seed)),
      threads_(threads) {
  constexpr double kFirstSpread = 0.01;
  const std::size_t width = model.vectors[model.target].cols;
  for (std::size_t t = 0; t < model.vectors.size(); ++t) {
    const std::size_t size = is_same_ && t == model.main ? 0 : model.vectors[t].rows;
    Matrix<float>& table = tables.emplace_back(size, width);
    for (float& number : std::span(table.data(), size * width))
      number = static_cast<float>(kFirstSpread * (uniform(random_++) - 0.5));
    squares.emplace_back(size, width, 0);
    sums_.emplace_back(size);
  }
  for (const std::size_t t : places.tables()) {
    const bool is_end = t == model.target || t == model.main;
    // A link's relation does worse with a centre, which makes its ends alike.
    const bool is_relation = is_same_ && columns_.size() == 1;
    columns_.push_back({t, is_end || is_relation ? Centre::none : Centre::ones});
  }
  // The main mode learns its centre, in the row of an unknown label.
  if (!is_same_) columns_[0].centre = Centre::last_row;
  const std::size_t shares = std::clamp<std::size_t>(
      rows.weights.size() / kLeastBatches / share_rows_, 1,
      std::max(kBatchRows / share_rows_, static_cast<std::size_t>(threads)));
  gradients_.assign(shares, SoftmaxGradient(columns_, width, share_rows_));
}

void Trainer::apply(std::size_t shares, MatrixView<Index> batch, std::size_t owner,
                    std::size_t owners, float rate) {
  const std::size_t width = tables[columns_[0].table].cols();
  std::vector<std::pair<std::size_t, Index>> touched;
  vectorized([&] {
    const auto add = [&](std::size_t table, Index label, float* gradient) {
      if (owners != 1 && label % owners != owner) return;
      float*& sum = sums_[table][label];
      if (sum == nullptr) {
        sum = gradient;
        touched.emplace_back(table, label);
        return;
      }
      float* const total = sum;
#pragma omp simd
      for (std::size_t j = 0; j < width; ++j) total[j] += gradient[j];
    };
    for (std::size_t i = 0; i < batch.rows; ++i) {
      for (std::size_t c = 0; c < columns_.size(); ++c)
        add(columns_[c].table, batch(i, c),
            &gradients_[i / share_rows_].of_columns[c](i % share_rows_, 0));
    }
    for (SoftmaxGradient& share : std::span(gradients_).first(shares)) {
      for (std::size_t n = 0; n < share.negatives.labels.size(); ++n)
        add(columns_.back().table, share.negatives.labels[n], &share.of_negatives(n, 0));
      const std::size_t first = columns_[0].table;
      if (!is_same_)
        add(first, static_cast<Index>(tables[first].rows() - 1), share.of_first_centre.data());
    }
    for (std::size_t n = 0; n < touched.size(); ++n) {
      const auto [later, ahead] = touched[std::min(n + 4, touched.size() - 1)];
      for (std::size_t j = 0; j < width; j += 16) __builtin_prefetch(&squares[later](ahead, j), 1);
      const auto [table, label] = touched[n];
      step_vector(&tables[table](label, 0), std::exchange(sums_[table][label], nullptr), width,
                  &squares[table](label, 0), rate);
    }
  });
}

void Trainer::pass(const TrainingRows& rows, double penalty, double first_rate, double last_rate) {
  const std::size_t count = rows.weights.size();
  const std::size_t width = columns_.size();
  TrainingRows shuffled{std::vector<Index>(count * width), std::vector<float>(count)};
  ModeOrder order = natural_order(count);
  shuffle(order, random_);
  ModeOrder runs = natural_order(count / share_rows_);
  if (sampler_.goes_by_relation()) {
    std::ranges::stable_sort(order, {},
                             [&](std::size_t row) { return rows.places[row * width + 1]; });
    shuffle(runs, random_);
  }
  runs.push_back(runs.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t row = order[runs[i / share_rows_] * share_rows_ + i % share_rows_];
    std::copy_n(&rows.places[row * width], width, &shuffled.places[i * width]);
    shuffled.weights[i] = rows.weights[row];
  }
  std::vector<MatrixView<float>> views;
  for (const Matrix<float>& table : tables) views.push_back(table.view());
  for (std::size_t first = 0; first < count; first += gradients_.size() * share_rows_) {
    const MatrixView<Index> batch{&shuffled.places[first * width],
                                  std::min(gradients_.size() * share_rows_, count - first), width};
    const std::size_t shares = ceil_div(batch.rows, share_rows_);
    parallel_chunks(batch.rows, share_rows_, threads_, [&](auto share, auto begin, auto end) {
      const FlushSubnormals flush;
      gradients_[share].compute(views, {&batch(begin, 0), end - begin, width},
                                {&shuffled.weights[first + begin], end - begin},
                                sampler_.draw(batch((begin + end) / 2, 1), random_ + share),
                                penalty);
    });
    random_ += shares;
    const double rate =
        std::lerp(first_rate, last_rate, static_cast<double>(first) / static_cast<double>(count));
    const std::size_t owners = std::min(shares, static_cast<std::size_t>(threads_));
    parallel_for(owners, threads_, [&](std::size_t owner, std::size_t) {
      const FlushSubnormals flush;
      apply(shares, batch, owner, owners, static_cast<float>(rate));
    });
  }
}

std::vector<Matrix<float>> Trainer::with_centres() const {
  std::vector<Matrix<float>> whole = tables;
  for (std::size_t c = is_same_ ? 1 : 0; c < columns_.size(); ++c) {
    Matrix<float>& table = whole[columns_[c].table];
    const bool has_centre = columns_[c].centre != Centre::none;
    const std::size_t size = table.rows() / (is_same_ && c + 1 != columns_.size() ? 2 : 1);
    for (std::size_t first = 0; size > 1 && first < table.rows(); first += size) {
      float* const unknown = &table(first + size - 1, 0);
      std::fill_n(unknown, table.cols(), 0.0F);
      for (std::size_t i = first; !has_centre && i + 1 < first + size; ++i) {
        for (std::size_t j = 0; j < table.cols(); ++j)
          unknown[j] += table(i, j) / static_cast<float>(size - 1);
      }
    }
    for (std::size_t i = 0; i < table.rows(); ++i)
      columns_[c].add_centre(tables[columns_[c].table].view(), &table(i, 0));
  }
  return whole;
}

}  // namespace modeweave::detail
