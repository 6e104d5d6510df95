// One array of 32-bit indices a mode, in lexicographic order.
#include "baseline.hpp"

namespace modeweave::bench {
namespace {

class Coo final : public Format {
 public:
  explicit Coo(const Input& input) : input_(input) {}

  [[nodiscard]] TtvResult ttv(const double* vector, std::size_t mode) const override {
    ModeOrder others = natural_order(input_.shape.size());
    std::erase(others, mode);
    ModeOrder modes = others;
    modes.push_back(mode);
    const KeyMasks masks = lexicographic_masks(input_.shape, modes);
    const unsigned bits = bits_for(input_.shape[mode]);
    return make_parts(sorted_records(input_, masks), bits, input_.threads, [&](Sorted records) {
      TtvPart part;
      part.indices.reserve(records.size() * others.size());
      part.values.reserve(records.size());
      sum_fibers(records, bits, vector, [&](std::uint64_t key, double sum) {
        for (const std::size_t m : others) part.indices.push_back(masks.get(key, m));
        part.values.push_back(sum);
      });
      return part;
    });
  }

  void mttkrp(const Rows& factors, std::size_t mode, double* out) override {
    constexpr std::size_t kGrain = 4096;
    const std::size_t nnz = input_.values.size();
    with_order(factors.size(), [&]<std::size_t Order>() {
      outputs_.run(input_.shape[mode], ceil_div(nnz, kGrain), input_.threads, out,
                   [&](std::size_t task, double* sums) {
                     const double* matrices[Order];
                     const std::int32_t* indices[Order];
                     for (std::size_t k = 0; k < Order; ++k) {
                       matrices[k] = factors[(mode + k) % Order].data();
                       indices[k] = &input_.coords((mode + k) % Order, 0);
                     }
                     const double* values = input_.values.data();
                     for (std::size_t i = task * kGrain, end = std::min(nnz, i + kGrain); i < end;
                          ++i) {
                       Row product = Row::filled(values[i]);
                       for (std::size_t k = 1; k < Order; ++k)
                         product = product * Row::load(matrices[k] + indices[k][i] * kRank);
                       double* row = sums + indices[0][i] * kRank;
                       (Row::load(row) + product).store(row);
                     }
                   });
    });
  }

 private:
  const Input& input_;
  PrivateOutputs outputs_;
};

// The same arrays, with the engine's own numbering of the rows and its order of the tiles.
class TiledCoo final : public Format {
 public:
  TiledCoo(const Bitif& tensor, const Rows& factors, int threads)
      : tensor_(tensor),
        input_{tensor.shape, {tensor.order(), tensor.nnz}, {}, threads},
        factors_(factors) {
    Batch batch;
    input_.values.resize(tensor.nnz);
    for (std::size_t b = 0, first = 0; b < tensor.blocks(); ++b, first += batch.count) {
      tensor.block(b).decode(batch);
      for (std::size_t l = 0; l < tensor.order(); ++l)
        std::copy_n(batch.index[l], batch.count, &input_.coords(tensor.levels[l].mode, first));
      std::copy_n(batch.value, batch.count, &input_.values[first]);
    }
    for (const Level& level : tensor.levels)
      pad_rows<double>({factors[level.mode].data(), level.dimension, kRank}, level,
                       factors_[level.mode].data(), threads);
  }

  [[nodiscard]] TtvResult ttv(const double* vector, std::size_t mode) const override {
    const Level& level = tensor_.levels[tensor_.level_of(mode)];
    return coo_.ttv(weights_by_row<double>({vector, level.dimension}, level).data(), mode);
  }
  void mttkrp(const Rows& /*factors*/, std::size_t mode, double* out) override {
    coo_.mttkrp(factors_, mode, out);
  }

 private:
  const Bitif& tensor_;
  Input input_;
  Rows factors_;
  Coo coo_{input_};
};

}  // namespace

std::unique_ptr<Format> make_tiled_coo(const Bitif& tensor, const Rows& factors, int threads) {
  return std::make_unique<TiledCoo>(tensor, factors, threads);
}

std::unique_ptr<Format> make_coo(const Input& input) { return std::make_unique<Coo>(input); }

}  // namespace modeweave::bench
