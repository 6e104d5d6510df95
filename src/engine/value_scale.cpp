#include "engine/value_scale.hpp"

namespace modeweave::detail {

ValueScale measure_values(const Bitif& tensor, int threads) {
  return measure_values(tensor.blocks(), 1000, threads, [&](std::size_t number, double* out) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, out);
    return block.count();
  });
}

}  // namespace modeweave::detail
