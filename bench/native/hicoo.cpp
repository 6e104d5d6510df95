// Hierarchical coordinates (Li, Sun and Vuduc, 2018): blocks of 128 a side in Z order, with one
// byte an index inside a block. TTV sorts again with its mode left out of the blocking, so that
// fibers are whole, and gives a HiCOO result.
#include "baseline.hpp"

namespace modeweave::bench {
namespace {

constexpr unsigned kBlockBits = 7;

struct BlockedMasks : KeyMasks {
  unsigned within_block = 0;

  // The mode `whole`, if there is one, goes lowest and unblocked.
  BlockedMasks(const Shape& shape, std::size_t whole) {
    if (whole < shape.size()) add(whole, bits_for(shape[whole]));
    for (std::size_t m = shape.size(); m-- > 0;) {
      if (m != whole) add(m, std::min(kBlockBits, bits_for(shape[m])));
    }
    within_block = used;
    for (unsigned bit = kBlockBits; bit < 32; ++bit) {
      for (std::size_t m = shape.size(); m-- > 0;) {
        if (m != whole && bit < bits_for(shape[m])) add(m, 1);
      }
    }
  }
};

struct Blocks {
  std::vector<std::size_t> starts;  // One a block, and then the end.
  std::vector<Index> corners;       // Block by block.
  Buffer<std::uint8_t> offsets;     // Mode by mode.
  Buffer<double> values;
};

class Hicoo final : public Format {
 public:
  explicit Hicoo(const Input& input) : shape_(input.shape), threads_(input.threads) {
    const BlockedMasks masks(shape_, shape_.size());
    parts_ =
        make_parts(sorted_records(input, masks), masks.within_block, threads_, [&](Sorted records) {
          Blocks part;
          part.offsets.resize(records.size() * shape_.size());
          part.values.resize(records.size());
          for (std::size_t i = 0; i < records.size(); ++i) {
            const std::uint64_t key = records[i].key[0];
            part.values[i] = records[i].value;
            if (i != 0 && (key ^ records[i - 1].key[0]) >> masks.within_block == 0) continue;
            part.starts.push_back(i);
            for (std::size_t m = 0; m < shape_.size(); ++m)
              part.corners.push_back(masks.get(key, m) & ~127U);
          }
          part.starts.push_back(records.size());
          for (std::size_t m = 0; m < shape_.size(); ++m) {
            const KeyMasks local = masks;
            std::uint8_t* offsets = &part.offsets[m * records.size()];
            for (std::size_t i = 0; i < records.size(); ++i)
              offsets[i] = local.get(records[i].key[0], m) & 127U;
          }
          return part;
        });
    for (const Blocks& part : parts_)
      nonzeros_before_.push_back(nonzeros_before_.back() + part.values.size());
  }

  [[nodiscard]] TtvResult ttv(const double* vector, std::size_t mode) const override {
    const BlockedMasks masks(shape_, mode);
    const unsigned bits = bits_for(shape_[mode]);
    ModeOrder others = natural_order(shape_.size());
    std::erase(others, mode);
    return make_parts(sorted_by(masks), bits, threads_, [&](Sorted records) {
      TtvPart part;
      part.offsets.resize(records.size() * others.size());
      part.values.reserve(records.size());
      std::uint8_t* offsets = part.offsets.data();
      std::uint64_t block = UINT64_MAX;
      sum_fibers(records, bits, vector, [&](std::uint64_t key, double sum) {
        if (std::exchange(block, key >> masks.within_block) != key >> masks.within_block) {
          part.indices.push_back(static_cast<Index>(part.values.size()));
          for (const std::size_t m : others) part.indices.push_back(masks.get(key, m) & ~127U);
        }
        for (const std::size_t m : others) *offsets++ = masks.get(key, m) & 127U;
        part.values.push_back(sum);
      });
      return part;
    });
  }

  void mttkrp(const Rows& factors, std::size_t mode, double* out) override {
    with_order(shape_.size(), [&]<std::size_t Order>() {
      outputs_.run(shape_[mode], parts_.size(), threads_, out, [&](std::size_t task, double* sums) {
        const Blocks& part = parts_[task];
        const double* values = part.values.data();
        const std::uint8_t* offsets[Order];
        for (std::size_t k = 0; k < Order; ++k)
          offsets[k] = &part.offsets[(mode + k) % Order * part.values.size()];
        for (std::size_t b = 0; b + 1 < part.starts.size(); ++b) {
          const Index* corner = &part.corners[b * Order];
          const double* rows[Order];
          for (std::size_t k = 1; k < Order; ++k)
            rows[k] = &factors[(mode + k) % Order][corner[(mode + k) % Order] * kRank];
          double* first_sum = sums + corner[mode] * kRank;
          for (std::size_t i = part.starts[b], end = part.starts[b + 1]; i < end; ++i) {
            Row product = Row::filled(values[i]);
            for (std::size_t k = 1; k < Order; ++k)
              product = product * Row::load(rows[k] + offsets[k][i] * kRank);
            double* row = first_sum + offsets[0][i] * kRank;
            (Row::load(row) + product).store(row);
          }
        }
      });
    });
  }

 private:
  [[nodiscard]] Records sorted_by(const KeyMasks& shared_masks) const {
    Records records(nonzeros_before_.back());
    with_order(shape_.size(), [&]<std::size_t Order>() {
      parallel_for(parts_.size(), threads_, [&](auto task, auto) {
        const KeyMasks masks = shared_masks;
        const Blocks& part = parts_[task];
        const std::size_t size = part.values.size();
        Record<1>* out = &records[nonzeros_before_[task]];
        for (std::size_t b = 0; b + 1 < part.starts.size(); ++b) {
          std::uint64_t corner = 0;
          for (std::size_t m = 0; m < Order; ++m)
            corner |= masks.place(part.corners[b * Order + m], m);
          for (std::size_t i = part.starts[b], end = part.starts[b + 1]; i < end; ++i) {
            std::uint64_t key = corner;
            for (std::size_t m = 0; m < Order; ++m)
              key |= masks.place(part.offsets[m * size + i], m);
            out[i] = {{key}, part.values[i]};
          }
        }
      });
    });
    sort(records, threads_);
    return records;
  }

  Shape shape_;
  int threads_;
  std::vector<Blocks> parts_;
  std::vector<std::size_t> nonzeros_before_ = {0};
  PrivateOutputs outputs_;
};

}  // namespace

std::unique_ptr<Format> make_hicoo(const Input& input) { return std::make_unique<Hicoo>(input); }

}  // namespace modeweave::bench
