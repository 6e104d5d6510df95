#include "models/tucker/cell_tree.hpp"

#include <numeric>

#include "core/host_device.hpp"
#include "core/interrupts.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

void add_multiple(double multiple, const double* in, double* out, std::size_t size) {
  if (multiple == 0) return;  // As are most of a whole mode's.
  MODEWEAVE_VECTOR_LOOP
  for (std::size_t j = 0; j < size; ++j) out[j] += multiple * in[j];
}

double dot_product(const double* a, const double* b, std::size_t size) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < size; ++j) sum += a[j] * b[j];
  return sum;
}

template <class Item>
void put_in_order(std::vector<Item>& items, const std::vector<std::size_t>& order) {
  std::vector<Item> sorted(items.size());
  std::ranges::transform(order, sorted.begin(), [&](std::size_t i) { return items[i]; });
  items = std::move(sorted);
}

}  // namespace

// On the way down, a node has the core times its ancestors' rows. On the way up, it has the sum of
// its cells' weights times their later rows.
class CellTree::Walk {
 public:
  Walk(const CellTree& tree, const Core& core, const Factors& factors)
      : tree_(tree), factors_(factors), last_(factors.size() - 1), down_{core.cells} {
    for (std::size_t depth = 0; depth < last_; ++depth)
      down_.emplace_back(down_[depth].size() / core.sizes[depth]);
    up_ = down_;
  }

  void evaluate(std::size_t depth, std::size_t begin, std::size_t end, double* out) {
    for (std::size_t node = begin; node < end; ++node) {
      if (depth == last_) {
        out[node] = dot_product(row(depth, node), down_[depth].data(), down_[depth].size());
      } else {
        descend(depth, node);
        evaluate(depth + 1, child(depth, node), child(depth, node + 1), out);
      }
    }
  }

  const std::vector<double>& sum_up(std::size_t depth, std::size_t begin, std::size_t end,
                                    const double* weights) {
    std::vector<double>& sum = up_[depth];
    std::ranges::fill(sum, 0.0);
    for (std::size_t node = begin; node < end; ++node) {
      if (depth == last_) {
        add_multiple(weights[node], row(depth, node), sum.data(), sum.size());
        continue;
      }
      if (depth == 0) check_interrupt();
      const auto& below = sum_up(depth + 1, child(depth, node), child(depth, node + 1), weights);
      for (std::size_t r = 0; r < rank(depth); ++r)
        add_multiple(row(depth, node)[r], below.data(), &sum[r * below.size()], below.size());
    }
    return sum;
  }

  void add_gradient(std::size_t depth, std::size_t begin, std::size_t end, const double* weights,
                    std::size_t mode, Matrix<double>& out) {
    for (std::size_t node = begin; node < end; ++node) {
      if (tree_.modes_[depth] != mode) {
        descend(depth, node);
        add_gradient(depth + 1, child(depth, node), child(depth, node + 1), weights, mode, out);
      } else if (depth == last_) {
        add_multiple(weights[node], down_[depth].data(), &out(index(depth, node), 0), out.cols());
      } else {
        const auto& below = sum_up(depth + 1, child(depth, node), child(depth, node + 1), weights);
        for (std::size_t r = 0; r < out.cols(); ++r)
          out(index(depth, node), r) +=
              dot_product(&down_[depth][r * below.size()], below.data(), below.size());
      }
    }
  }

 private:
  [[nodiscard]] Index index(std::size_t depth, std::size_t node) const {
    return (depth == last_ ? tree_.cells.indices[tree_.modes_[depth]]
                           : tree_.nodes_[depth].indices)[node];
  }
  [[nodiscard]] std::size_t child(std::size_t depth, std::size_t node) const {
    return tree_.nodes_[depth].first_child[node];
  }
  [[nodiscard]] std::size_t rank(std::size_t depth) const {
    return factors_[tree_.modes_[depth]].cols;
  }
  [[nodiscard]] const double* row(std::size_t depth, std::size_t node) const {
    return &factors_[tree_.modes_[depth]](index(depth, node), 0);
  }

  void descend(std::size_t depth, std::size_t node) {
    if (depth == 0) check_interrupt();
    std::vector<double>& next = down_[depth + 1];
    std::ranges::fill(next, 0.0);
    for (std::size_t r = 0; r < rank(depth); ++r)
      add_multiple(row(depth, node)[r], &down_[depth][r * next.size()], next.data(), next.size());
  }

  const CellTree& tree_;
  const Factors& factors_;
  std::size_t last_;
  std::vector<std::vector<double>> down_;
  std::vector<std::vector<double>> up_;
};

CellTree::CellTree(const Bitif& tensor, ModeOrder modes, int threads)
    : cells(tensor), modes_(std::move(modes)), nodes_(modes_.size() - 1), part_starts_{0} {
  const std::size_t count = cells.values.size();
  // A stable counting sort by each mode, from the last.
  for (std::size_t depth = modes_.size(); depth-- > 0;) {
    check_interrupt();
    const std::vector<Index>& keys = cells.indices[modes_[depth]];
    std::vector<std::size_t> places(std::size_t{tensor.shape[modes_[depth]]} + 1);
    for (const Index key : keys) ++places[key + std::size_t{1}];
    std::partial_sum(places.begin(), places.end(), places.begin());
    std::vector<std::size_t> order(count);
    for (std::size_t cell = 0; cell < count; ++cell) order[places[keys[cell]]++] = cell;
    for (std::vector<Index>& indices : cells.indices) put_in_order(indices, order);
    put_in_order(cells.values, order);
  }
  const auto children = [&](std::size_t depth, std::size_t cell) {
    return depth + 1 < nodes_.size() ? nodes_[depth + 1].indices.size() : cell;
  };
  for (std::size_t cell = 0; cell < count; ++cell) {
    bool is_new = cell == 0;
    for (std::size_t depth = 0; depth < nodes_.size(); ++depth) {
      const std::vector<Index>& indices = cells.indices[modes_[depth]];
      is_new = is_new || indices[cell] != indices[cell - 1];
      if (!is_new) continue;
      if (depth == 0 && cell * threads >= part_starts_.size() * count)
        part_starts_.push_back(nodes_[0].indices.size());
      nodes_[depth].indices.push_back(indices[cell]);
      nodes_[depth].first_child.push_back(children(depth, cell));
    }
  }
  for (std::size_t depth = 0; depth < nodes_.size(); ++depth)
    nodes_[depth].first_child.push_back(children(depth, count));
  part_starts_.push_back(nodes_[0].indices.size());
}

template <class Visit>
void CellTree::walk_parts(const Core& core, const Factors& factors, const Visit& visit) const {
  const Core turned = core.permuted(modes_);
  const std::size_t parts = part_starts_.size() - 1;
  parallel_for(parts, static_cast<int>(parts), [&](std::size_t part, std::size_t /*worker*/) {
    Walk walk(*this, turned, factors);
    visit(walk, part_starts_[part], part_starts_[part + 1], part);
  });
}

std::vector<double> CellTree::evaluate(const Core& core, const Factors& factors) const {
  std::vector<double> values(cells.values.size());
  walk_parts(core, factors, [&](Walk& walk, auto begin, auto end, auto) {
    walk.evaluate(0, begin, end, values.data());
  });
  return values;
}

Matrix<double> CellTree::factor_gradient(const Core& core, const Factors& factors,
                                         std::span<const double> weights, std::size_t mode) const {
  std::vector parts(part_starts_.size() - 1,
                    Matrix<double>(factors[mode].rows, factors[mode].cols, 0));
  walk_parts(core, factors, [&](Walk& walk, auto begin, auto end, auto part) {
    walk.add_gradient(0, begin, end, weights.data(), mode, parts[part]);
  });
  for (const Matrix<double>& part : std::span(parts).subspan(1))
    add_multiple(1, part.data(), parts[0].data(), part.rows() * part.cols());
  return std::move(parts[0]);
}

Core CellTree::core_gradient(const Core& core, const Factors& factors,
                             std::span<const double> weights) const {
  std::vector<std::vector<double>> parts(part_starts_.size() - 1);
  walk_parts(core, factors, [&](Walk& walk, auto begin, auto end, auto part) {
    parts[part] = walk.sum_up(0, begin, end, weights.data());
  });
  for (const std::vector<double>& part : std::span(parts).subspan(1))
    add_multiple(1, part.data(), parts[0].data(), part.size());
  Core sum{{}, std::move(parts[0])};
  ModeOrder depths(modes_.size());
  for (const std::size_t mode : modes_) {
    depths[mode] = sum.sizes.size();
    sum.sizes.push_back(core.sizes[mode]);
  }
  return sum.permuted(depths);
}

}  // namespace modeweave::detail
