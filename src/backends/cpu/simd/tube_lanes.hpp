// Transforms tubes, a register's worth at a time. In lanes, number i of every tube is one register,
// which is also how a plane holds it, so the change of layout costs no pass of its own.
#pragma once

#include "backends/cpu/simd/tube_plan.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// Spare lanes repeat the last tube.
template <class T>
void find_tubes(const TubeSide<T>& side, std::size_t first, std::size_t count, T** tubes) {
  auto row = static_cast<std::ptrdiff_t>(first / side.cols);
  auto col = static_cast<std::ptrdiff_t>(first % side.cols);
  for (std::size_t lane = 0; lane < kLanes<T>; ++lane) {
    tubes[lane] = side.data + row * side.strides[0] + col * side.strides[1];
    if (lane + 1 < count && ++col == static_cast<std::ptrdiff_t>(side.cols)) {
      col = 0;
      ++row;
    }
  }
}

// Short tubes look ahead to later tubes. Long ones would push those out of the cache again, so they
// look further along themselves.
template <class T>
std::size_t prefetch_distance(const TubeSide<T>& planes, std::size_t width) {
  return width <= 512 ? 2 * kLineItems<T> : 24 * planes.plane_stride;
}

template <class T>
void load_tubes(const TubePass<T>& pass, std::size_t first, std::size_t count, Vector<T>* out) {
  const TubeSide<const T>& source = pass.source;
  const std::size_t width = pass.length * pass.parts;
  if (source.plane_stride != 0) {
    const std::size_t ahead = prefetch_distance(source, width);
    const T* plane = source.data + (first - source.first_tube);
    for (std::size_t i = 0; i < width; ++i, plane += source.plane_stride) {
      if (count == kLanes<T>) {
        __builtin_prefetch(plane + ahead, 0, 2);
        out[i] = load_vector(plane);
      } else {
        out[i] = Vector<T>{};
        for (std::size_t lane = 0; lane < count; ++lane) out[i][lane] = plane[lane];
      }
    }
    return;
  }
  const T* tubes[kLanes<T>];
  find_tubes(source, first, count, tubes);
  if (source.strides[2] == static_cast<std::ptrdiff_t>(source.parts)) {
    rows_to_lanes(tubes, pass.length * source.parts, out);
  } else {
    for (std::size_t i = 0; i < pass.length; ++i) {
      const std::ptrdiff_t cell = static_cast<std::ptrdiff_t>(i) * source.strides[2];
      for (std::size_t part = 0; part < source.parts; ++part) {
        Vector<T>& numbers = out[i * source.parts + part];
        for (std::size_t lane = 0; lane < kLanes<T>; ++lane)
          numbers[lane] = (tubes[lane] + cell)[part];
      }
    }
  }
  if (source.parts == pass.parts) return;
  for (std::size_t i = pass.length; i-- > 0;) {
    out[2 * i] = out[i];
    out[2 * i + 1] = Vector<T>{};
  }
}

template <class T>
void store_tubes(const TubePass<T>& pass, std::size_t first, std::size_t count,
                 const Vector<T>* in) {
  const TubeSide<T>& sink = pass.sink;
  const std::size_t width = pass.length * pass.parts;
  if (sink.plane_stride == 0) {
    T* tubes[kLanes<T>];
    find_tubes(sink, first, count, tubes);
    return lanes_to_rows(in, width, tubes);
  }
  const std::size_t ahead = prefetch_distance(sink, width);
  T* plane = sink.data + (first - sink.first_tube);
  for (std::size_t i = 0; i < width; ++i, plane += sink.plane_stride) {
    if (count == kLanes<T>) {
      __builtin_prefetch(plane + ahead, 0, 2);
      std::memcpy(plane, in + i, kVectorBytes);
    } else {
      for (std::size_t lane = 0; lane < count; ++lane) plane[lane] = in[i][lane];
    }
  }
}

template <class T>
bool transform_tubes(const TubePass<T>& pass, std::size_t first, std::size_t count, T* scratch) {
  const auto& plan = *static_cast<const TubePlan<T>*>(pass.plan);
  auto* const tube = reinterpret_cast<Vector<T>*>(scratch);
  Vector<T>* const in = tube + (pass.inverse ? plan.spectrum_offset() : 0);
  const Vector<T>* const out = tube + (pass.inverse ? 0 : plan.spectrum_offset());
  const std::size_t checked = pass.source.plane_stride == 0 ? pass.length * pass.parts : 0;
  using Bits = Vector<std::uint32_t>;
  Bits probe{};  // Zero times anything finite is zero, whatever its sign.
  for (std::size_t done = 0; done < count; done += kLanes<T>) {
    const std::size_t lanes = count - done < kLanes<T> ? count - done : kLanes<T>;
    load_tubes(pass, first + done, lanes, in);
    plan.run(pass, tube);
    for (std::size_t i = 0; i < checked; ++i) probe |= Bits(out[i] * T{0});
    store_tubes(pass, first + done, lanes, out);
  }
  for (std::size_t lane = 0; lane < kLanes<T>; ++lane) {
    if (Vector<T>(probe)[lane] != 0) return false;
  }
  return true;
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
