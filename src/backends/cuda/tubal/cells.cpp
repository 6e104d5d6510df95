// Whole tensors: moving them to and from the device, and cell-by-cell work.
#include <algorithm>

#include "backends/cuda/tubal/resident.hpp"
#include "core/memory.hpp"

namespace modeweave::detail::cuda {
namespace {

using Signed = std::ptrdiff_t;

// Copies cells [begin, end) of a view, counted with the last axis fastest.
void gather(const View& a, std::size_t begin, std::size_t end, std::byte* out) {
  const auto size = static_cast<Signed>(size_of(a.scalar));
  const bool whole = a.strides == View{a.cells, a.scalar, a.shape}.strides;
  for (std::size_t cell = begin, count = 0; cell < end; cell += count) {
    const std::size_t line = cell / a.shape[2];
    count = whole ? end - cell : std::min(end - cell, a.shape[2] - cell % a.shape[2]);
    const Strided strides{nullptr, a.strides[0], a.strides[1], a.strides[2]};
    const std::byte* in =
        static_cast<const std::byte*>(a.cells) +
        strides.at(line / a.shape[1], line % a.shape[1], cell % a.shape[2]) * size;
    const std::size_t run = a.strides[2] == 1 ? count : 1;
    for (std::size_t i = 0; i < count; i += run, in += a.strides[2] * size) {
      out = std::copy_n(in, run * size_of(a.scalar), out);
    }
  }
}

}  // namespace

Tensor host_tensor(Scalar scalar, const Extents& shape) {
  require_memory(bytes_of(scalar, shape), "a tensor");
  const auto cells =
      std::make_shared<Buffer<std::byte>>(shape[0] * shape[1] * shape[2] * size_of(scalar));
  return {{cells, cells->data()}, scalar, shape};
}

Tensor ResidentBackend::allocate(Scalar scalar, const Extents& shape) {
  const double bytes = std::min(bytes_of(scalar, shape), 1e18);
  return {session_.allocate(static_cast<std::size_t>(bytes)).memory, scalar, shape, Device::cuda};
}

// The host reads its cells in the order that they lie in, and leaves the reordering to the device.
ResidentBackend::Held ResidentBackend::on_device(const View& a) {
  if (a.device == Device::cuda) return {a, {}};
  std::array<std::size_t, 3> axes = {0, 1, 2};
  std::ranges::stable_sort(axes, std::greater(),
                           [&](std::size_t axis) { return std::abs(a.strides[axis]); });
  View in_order = a;
  View result = a;
  Signed stride = 1;
  for (std::size_t i = 3; i-- > 0;) {
    in_order.shape[i] = a.shape[axes[i]];
    in_order.strides[i] = a.strides[axes[i]];
    result.strides[axes[i]] = stride;
    stride *= static_cast<Signed>(in_order.shape[i]);
  }
  const std::size_t size = size_of(a.scalar);
  const auto bytes = static_cast<std::size_t>(std::min(bytes_of(a.scalar, a.shape), 1e18));
  const DeviceArray cells =
      session_.upload(bytes, [&](std::size_t begin, std::size_t end, std::byte* out) {
        gather(in_order, begin / size, end / size, out);
      });
  result.cells = cells.get();
  result.device = Device::cuda;
  return {result, cells.memory};
}

ResidentBackend::Held ResidentBackend::packed(const View& a, Scalar scalar) {
  Held held = on_device(a);
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(held.view.cells) % size_of(complex_of(scalar)) == 0;
  if (a.scalar == scalar && aligned &&
      held.view.strides == View{nullptr, scalar, a.shape}.strides) {
    return held;
  }
  const Tensor tubes = copy(held.view, scalar, Mirror::none);
  return {tubes, tubes.cells};
}

Tensor ResidentBackend::copy(const View& a, Scalar scalar, Mirror mirror) {
  const Held held = on_device(a);
  const Tensor result = allocate(scalar, a.shape);
  const auto& from = held.view.strides;
  const auto to = View(result).strides;
  // Tiles span the tubes and whichever other axis is nearer in the source.
  const std::size_t near = std::abs(from[0]) < std::abs(from[1]) ? 0 : 1;
  Rearrange move{.scalar = scalar,
                 .batches = a.shape[1 - near],
                 .rows = a.shape[near],
                 .cols = a.shape[2],
                 .in = {const_cast<void*>(held.view.cells), from[1 - near], from[near], from[2],
                        a.scalar != scalar},
                 .out = {result.cells.get(), to[1 - near], to[near], 1},
                 .conjugate = mirror != Mirror::none,
                 .not_finite = mirror != Mirror::none ? session_.not_finite() : nullptr};
  if (mirror == Mirror::conjugate_and_reverse) {
    Rearrange tail = move;
    tail.cols = std::exchange(move.cols, 1) - 1;
    tail.in.data = static_cast<std::byte*>(move.in.data) +
                   static_cast<Signed>(tail.cols * size_of(a.scalar)) * from[2];
    tail.in.col = -from[2];
    tail.out.data = static_cast<std::byte*>(move.out.data) + size_of(scalar);
    session_.launch(tail);
  }
  session_.launch(move);
  return result;
}

CellTotals ResidentBackend::sweep(const CellRule& rule, const RecoveryState& state) {
  const DeviceArray parts = session_.allocate(SweepCells::kMostBlocks * sizeof(CellTotals));
  const SweepCells kernel{
      state.data.scalar,        state.data.size(),          rule,
      state.data.cells.get(),   state.low_rank.cells.get(), state.dual.cells.get(),
      state.target.cells.get(), parts.get<CellTotals>()};
  session_.launch(kernel);
  CellTotals totals{};
  for (const CellTotals& part : session_.download<CellTotals>(parts, kernel.blocks()))
    totals.add(part);
  ready_.clear();  // Its tensors may have changed.
  return totals;
}

void ResidentBackend::take_step(const ConsensusStep& step) {
  session_.launch(StepToConsensus{{}, step.count, step});
  ready_.clear();
}

Tensor ResidentBackend::deliver(Tensor a, Device device) {
  if (device == Device::cuda) {
    finish();
    session_.pool().lend(a.cells.get());
    a.card = session_.card();
    return a;
  }
  Tensor result = host_tensor(a.scalar, a.shape);
  const auto ready = ready_.extract(a.cells);
  session_.download(result.cells.get(), a.cells.get(), a.size() * size_of(a.scalar),
                    ready ? ready.mapped() : Event{});
  return result;
}

}  // namespace modeweave::detail::cuda
