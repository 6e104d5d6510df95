#include "engine/value_scale.hpp"

namespace modeweave::detail {

ValueScale measure_values(const Bitif& tensor, int threads) {
  return measure_values(tensor.blocks(), 1000, threads, [&](std::size_t number, double* out) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, out);
    return block.count();
  });
}

ValueScale joint_scale(ValueScale own, Team& team) {
  Buffer<ValueScale> parts = team.gather_one(own);
  std::erase_if(parts, [](ValueScale part) { return part.squared_norm == 0; });
  if (parts.empty()) return own;
  ValueScale joint{std::ranges::min(parts, {}, &ValueScale::scale).scale, 0};
  for (const ValueScale& part : parts)
    joint.squared_norm += part.squared_norm * std::pow(joint.scale / part.scale, 2);
  return joint;
}

}  // namespace modeweave::detail
