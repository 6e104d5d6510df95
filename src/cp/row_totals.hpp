#pragma once

#include "core/blas.hpp"
#include "core/flush_subnormals.hpp"
#include "core/threads.hpp"
#include "cp/fit.hpp"

namespace modeweave::detail {

// Calls body(begin, end, totals) on parts of the rows, and adds up the `size` totals of all parts
// and processes in a fixed order.
template <class Body>
std::vector<double> total_over_rows(std::size_t rows, std::size_t size, const Fit& fit,
                                    const Body& body) {
  const int callers = blas_callers(fit.threads);
  const std::size_t share = round_up(ceil_div(rows, static_cast<std::size_t>(callers)), 256);
  std::vector<std::vector<double>> parts(ceil_div(rows, share));
  parallel_chunks(rows, share, callers, [&](auto part, auto begin, auto end) {
    const FlushSubnormals flush;
    parts[part].resize(size);
    body(begin, end, parts[part].data());
  });
  for (const std::vector<double>& part : std::span(parts).subspan(1)) {
    for (std::size_t i = 0; i < size; ++i) parts[0][i] += part[i];
  }
  fit.team.sum(parts[0]);
  return std::move(parts[0]);
}

}  // namespace modeweave::detail
