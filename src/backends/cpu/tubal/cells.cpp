// Cell-by-cell work on whole tensors.
#include "backends/cpu/tubal/cpu_backend.hpp"
#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

template <class T>
void copy_tube(const View& a, std::size_t tube, Mirror mirror, std::size_t parts, T* out) {
  const auto from_parts = static_cast<std::ptrdiff_t>(parts_of(a.scalar));
  const T* in = static_cast<const T*>(a.cells) +
                (static_cast<std::ptrdiff_t>(tube / a.shape[1]) * a.strides[0] +
                 static_cast<std::ptrdiff_t>(tube % a.shape[1]) * a.strides[1]) *
                    from_parts;
  const std::size_t length = a.shape[2];
  for (std::size_t i = 0; i < length; ++i) {
    const std::size_t from = mirror == Mirror::conjugate_and_reverse && i != 0 ? length - i : i;
    const T* cell = in + static_cast<std::ptrdiff_t>(from) * a.strides[2] * from_parts;
    if (mirror != Mirror::none &&
        !(std::isfinite(cell[0]) && std::isfinite(cell[from_parts - 1]))) {
      refuse(kNotFinite);
    }
    out[i * parts] = cell[0];
    if (parts == 2)
      out[2 * i + 1] = from_parts == 1 ? 0 : mirror == Mirror::none ? cell[1] : -cell[1];
  }
}

template <CellRule::Step Which, class N>
CellTotals sweep_range(const CellRule rule, const RecoveryState& state, std::size_t begin,
                       std::size_t end) {
  const auto cells = [](const Tensor& a) { return static_cast<N*>(a.cells.get()); };
  N* const data = cells(state.data);
  N* const low_rank = cells(state.low_rank);
  N* const dual = cells(state.dual);
  N* const target = cells(state.target);
  CellTotals totals{};
  for (std::size_t i = begin; i < end; ++i) {
    rule.apply<Which>(data[i], low_rank[i], dual[i], target[i], totals);
  }
  return totals;
}

}  // namespace

Tensor CpuTubalBackend::copy(const View& a, Scalar scalar, Mirror mirror) {
  const Tensor result = workspace_.tensor(scalar, a.shape);
  const std::size_t width = a.shape[2] * parts_of(scalar);
  with_real_type(scalar, [&]<class T>() {
    T* const out = static_cast<T*>(result.cells.get());
    workspace_.spread<T>(a.shape[0] * a.shape[1], 1, static_cast<double>(width), 0,
                         [&](std::size_t begin, std::size_t end, T*) {
                           for (std::size_t tube = begin; tube < end; ++tube) {
                             copy_tube(a, tube, mirror, parts_of(scalar), out + tube * width);
                           }
                         });
  });
  return result;
}

CellTotals CpuTubalBackend::sweep(const CellRule& rule, const RecoveryState& state) {
  constexpr std::size_t kGrain = 1 << 14;
  const Scalar scalar = state.data.scalar;
  std::vector<CellTotals> parts(ceil_div(state.data.size(), kGrain));
  parallel_chunks(
      state.data.size(), kGrain, workspace_.threads(), [&](auto part, auto begin, auto end) {
        rule.with_step([&]<CellRule::Step Which>() {
          parts[part] = with_number_type(
              scalar, [&]<class N>() { return sweep_range<Which, N>(rule, state, begin, end); });
        });
      });
  CellTotals totals{};
  for (const CellTotals& part : parts) totals.add(part);
  return totals;
}

void CpuTubalBackend::take_step(const ConsensusStep& step) {
  parallel_chunks(step.count, 1 << 15, workspace_.threads(),
                  [&](auto, std::size_t begin, std::size_t end) {
                    const ConsensusStep own = step;  // The arrays cannot alias a local copy.
                    for (std::size_t i = begin; i < end; ++i) own.apply(i);
                  });
}

}  // namespace modeweave::detail
