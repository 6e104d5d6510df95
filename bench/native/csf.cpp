// Compressed sparse fibers (Smith and others, 2015). MTTKRP gets a tree for each mode, which is
// CSF at its fastest and largest.
#include "baseline.hpp"

namespace modeweave::bench {
namespace {

// Some whole subtrees.
struct Forest {
  std::vector<Index> ids[kMaxOrder];
  std::vector<Index> children[kMaxOrder];  // Where each node's children begin, and then the end.
  std::vector<double> values;
};

struct Tree {
  ModeOrder modes;
  std::vector<Forest> parts;

  Tree(const Input& input, ModeOrder root_first) : modes(std::move(root_first)) {
    const KeyMasks masks = lexicographic_masks(input.shape, modes);
    const std::size_t leaf = modes.size() - 1;
    const unsigned below_root = masks.used - bits_for(input.shape[modes[0]]);
    parts =
        make_parts(sorted_records(input, masks), below_root, input.threads, [&](Sorted records) {
          Forest forest;
          forest.ids[leaf].reserve(records.size());
          forest.values.reserve(records.size());
          for (std::size_t i = 0; i < records.size(); ++i) {
            const std::uint64_t key = records[i].key[0];
            std::size_t level = 0;
            while (i != 0 && level < leaf &&
                   ((key ^ records[i - 1].key[0]) & masks.of[modes[level]]) == 0)
              ++level;
            for (; level <= leaf; ++level) {
              forest.ids[level].push_back(masks.get(key, modes[level]));
              if (level < leaf)
                forest.children[level].push_back(static_cast<Index>(forest.ids[level + 1].size()));
            }
            forest.values.push_back(records[i].value);
          }
          for (std::size_t l = 0; l < leaf; ++l)
            forest.children[l].push_back(static_cast<Index>(forest.ids[l + 1].size()));
          return forest;
        });
  }
};

template <std::size_t Depth, std::size_t Order>
[[gnu::always_inline]] inline Row sum_children(const Forest& forest, const double* const* factors,
                                               std::size_t node) {
  Row sum = Row::filled(0);
  for (std::size_t child = forest.children[Depth][node]; child < forest.children[Depth][node + 1];
       ++child) {
    const Row row = Row::load(factors[Depth + 1] + forest.ids[Depth + 1][child] * kRank);
    if constexpr (Depth + 2 == Order) {
      sum = sum + row * Row::filled(forest.values[child]);
    } else {
      sum = sum + row * sum_children<Depth + 1, Order>(forest, factors, child);
    }
  }
  return sum;
}

class Csf final : public Format {
 public:
  explicit Csf(const Input& input) : input_(input), tree_(input, shortest_first(input.shape)) {}

  [[nodiscard]] TtvResult ttv(const double* vector, std::size_t mode) const override {
    if (mode == tree_.modes.back()) return sum_leaves(tree_, vector);
    ModeOrder modes = tree_.modes;
    std::erase(modes, mode);
    modes.push_back(mode);
    return sum_leaves(Tree(input_, modes), vector);
  }

  void prepare_mttkrp() override {
    for (std::size_t mode = 0; mode < input_.shape.size(); ++mode) {
      ModeOrder modes = tree_.modes;
      std::erase(modes, mode);
      modes.insert(modes.begin(), mode);
      by_root_.emplace_back(input_, modes);
    }
  }

  void mttkrp(const Rows& factors, std::size_t mode, double* out) override {
    const Tree& tree = by_root_[mode];
    const double* by_depth[kMaxOrder];
    for (std::size_t l = 0; l < factors.size(); ++l) by_depth[l] = factors[tree.modes[l]].data();
    parallel_chunks(input_.shape[mode] * kRank, 65536, input_.threads,
                    [&](auto, auto begin, auto end) { std::fill(out + begin, out + end, 0.0); });
    with_order(factors.size(), [&]<std::size_t Order>() {
      parallel_for(tree.parts.size(), input_.threads, [&](auto part, auto) {
        const Forest& forest = tree.parts[part];
        for (std::size_t root = 0; root < forest.ids[0].size(); ++root) {
          sum_children<0, Order>(forest, by_depth, root).store(out + forest.ids[0][root] * kRank);
        }
      });
    });
  }

 private:
  // The result's index is the tree without its leaves, so only values are made.
  [[nodiscard]] TtvResult sum_leaves(const Tree& tree, const double* vector) const {
    const std::size_t leaf = tree.modes.size() - 1;
    TtvResult result(tree.parts.size());
    parallel_for(result.size(), input_.threads, [&](auto part, auto) {
      const Forest& forest = tree.parts[part];
      const std::vector<Index>& starts = forest.children[leaf - 1];
      result[part].values.resize(starts.size() - 1);
      for (std::size_t fiber = 0; fiber + 1 < starts.size(); ++fiber) {
        double sum = 0;
        for (std::size_t i = starts[fiber]; i < starts[fiber + 1]; ++i)
          sum += forest.values[i] * vector[forest.ids[leaf][i]];
        result[part].values[fiber] = sum;
      }
    });
    return result;
  }

  const Input& input_;
  Tree tree_;
  std::vector<Tree> by_root_;
};

}  // namespace

std::unique_ptr<Format> make_csf(const Input& input) { return std::make_unique<Csf>(input); }

}  // namespace modeweave::bench
