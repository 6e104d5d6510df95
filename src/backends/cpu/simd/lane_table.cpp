// Compiled once for each instruction set, with MODEWEAVE_ISA naming it.
#include "backends/cpu/simd/jacobi_lanes.hpp"
#include "backends/cpu/simd/packed_product.hpp"
#include "backends/cpu/simd/product_lanes.hpp"
#include "backends/cpu/simd/tube_lanes.hpp"

namespace modeweave::detail {
namespace {

template <class T>
constexpr TypedLaneKernels<T> kTyped = {kLanes<T>,
                                        [](TubeTransform transform, std::size_t length) -> void* {
                                          return new TubePlan<T>(transform, length);
                                        },
                                        [](void* plan) { delete static_cast<TubePlan<T>*>(plan); },
                                        transform_tubes<T>,
                                        multiply_in_lanes<T>,
                                        multiply_packed<T>};

}  // namespace

extern constinit const LaneKernels MODEWEAVE_FOR_ISA(lane_kernels_) = {
    kTyped<float>, kTyped<double>, jacobi_sweep};

}  // namespace modeweave::detail
