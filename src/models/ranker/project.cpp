// A new label's vector minimises the fit's own loss on its rows, with all else frozen. The rows
// that share their other labels share a query, so its cost hardly grows with the label's history.
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "core/thin_product.hpp"
#include "models/ranker/scores.hpp"

namespace modeweave {

using namespace detail;

namespace {

// A label's rows that have the same labels in the other given modes.
struct Context {
  std::vector<float> others;   // The product of those labels' vectors.
  std::vector<float> answers;  // The sum of the targets' vectors.
  float rows = 0;
};

// By Adagrad, with steps that shrink to nothing.
void fold_in(const std::vector<Context>& contexts, MatrixView<float> sampled,
             const std::vector<float>& log_chances, const float* centre, float penalty,
             float* vector) {
  constexpr int kSteps = 24;
  constexpr float kRate = 0.15F;
  const std::size_t width = sampled.cols;
  const std::size_t rank = width / 2;
  Matrix<float> queries(contexts.size(), width);
  Matrix<float> scores(contexts.size(), sampled.rows);
  std::vector<float> squares(width, 1e-20F);
  std::copy_n(centre, width, vector);
  for (int step = 0; step < kSteps; ++step) {
    for (std::size_t c = 0; c < contexts.size(); ++c)
      multiply_vectors(vector, contexts[c].others.data(), false, rank, &queries(c, 0));
    multiply_rows(queries.view(), sampled, scores.data(), scores.cols());
    for (std::size_t c = 0; c < contexts.size(); ++c) {
      const std::span row(&scores(c, 0), scores.cols());
      std::ranges::transform(row, log_chances, row.begin(), std::minus{});
      const float top = std::ranges::max(row);
      float total = 0;
      for (float& score : row) total += score = std::exp(score - top);
      for (float& score : row) score *= contexts[c].rows / total;
    }
    multiply_thin(scores.view(), sampled, queries.data(), width);
    std::vector<float> gradient(width);
    for (std::size_t c = 0; c < contexts.size(); ++c) {
      float* const slope = &queries(c, 0);
      std::transform(slope, slope + width, contexts[c].answers.begin(), slope, std::minus{});
      multiply_vectors(slope, contexts[c].others.data(), true, rank, slope);
      for (std::size_t j = 0; j < width; ++j) {
        const float size = std::hypot(vector[j % rank] - centre[j % rank],
                                      vector[rank + j % rank] - centre[rank + j % rank]);
        gradient[j] += slope[j] + 3 * penalty * contexts[c].rows * size * (vector[j] - centre[j]);
      }
    }
    for (std::size_t j = 0; j < width; ++j) {
      squares[j] += gradient[j] * gradient[j];
      vector[j] -=
          kRate * static_cast<float>(kSteps - step) / kSteps * gradient[j] / std::sqrt(squares[j]);
    }
  }
}

}  // namespace

Matrix<float> project(const RankerView& model, std::size_t mode, MatrixView<std::int64_t> cells,
                      std::size_t count) {
  constexpr std::size_t kNegatives = 960;
  const VectorPlaces places(model, cells.cols, model.target);
  check_mode(mode, cells.cols);
  if (model.is_same || mode == model.target)
    refuse("only a mode that is never ranked can take new labels");
  const MatrixView<float> targets = model.vectors[model.target];
  const std::size_t width = targets.cols;
  std::vector<std::map<std::vector<Index>, Context>> by_label(count);
  LabelPairs pairs;
  std::vector<Index> own(cells.cols);
  for (std::size_t cell = 0; cell < cells.rows; ++cell) {
    const auto label = static_cast<std::size_t>(cells(cell, mode));
    if (label >= count)
      refuse("a cell's new label is ", cells(cell, mode), ", but there are ", count);
    places.write(cells, cell, own.data());
    if (own.back() + 1 == targets.rows) continue;
    std::vector<Index> key(own.begin(), own.end() - 1);
    for (std::size_t c = 0; c < key.size(); ++c) key[c] = places.tables()[c] == mode ? 0 : key[c];
    Context& context = by_label[label][key];
    if (context.rows++ == 0) {
      context.answers = context.others = std::vector<float>(width);
      std::fill_n(context.others.begin(), width / 2, 1.0F);
      for (std::size_t c = 0; c < key.size(); ++c) {
        if (places.tables()[c] != mode)
          multiply_vectors(context.others.data(), &model.vectors[places.tables()[c]](key[c], 0),
                           false, width / 2, context.others.data());
      }
    }
    for (std::size_t j = 0; j < width; ++j) context.answers[j] += targets(own.back(), j);
    pairs.emplace_back(label, own.back());
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  const Matrix<float> neighbours = neighbourhoods(pairs, count, model.target_neighbours);

  // The label's own targets are always in the sample, which bounds the loss from below.
  const Negatives usual =
      popular_negatives({model.popularity.data, model.popularity.rows}, kNegatives);
  Matrix<float> rows(count, width + neighbours.cols());
  for (std::size_t label = 0; label < count; ++label) {
    std::map<Index, float> chances;
    for (std::size_t n = 0; n < usual.labels.size(); ++n)
      chances[usual.labels[n]] = usual.log_chances[n];
    for (const auto& pair :
         std::ranges::equal_range(pairs, label, {}, &LabelPairs::value_type::first))
      chances[pair.second] = 0;
    Matrix<float> sampled(chances.size(), width);
    std::vector<float> log_chances;
    for (const auto& [target, chance] : chances) {
      std::copy_n(&targets(target, 0), width, &sampled(log_chances.size(), 0));
      log_chances.push_back(chance);
    }
    std::vector<Context> contexts;
    for (auto& [key, context] : by_label[label]) contexts.push_back(std::move(context));
    const float* const centre = &model.vectors[mode](model.vectors[mode].rows - 1, 0);
    std::copy_n(centre, width, &rows(label, 0));
    if (!contexts.empty())
      fold_in(contexts, sampled.view(), log_chances, centre, static_cast<float>(model.weights[3]),
              &rows(label, 0));
    std::copy_n(neighbours.data() + label * neighbours.cols(), neighbours.cols(),
                &rows(label, 0) + width);
  }
  return rows;
}

}  // namespace modeweave
