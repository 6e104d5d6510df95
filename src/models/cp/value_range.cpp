#include "models/cp/value_range.hpp"

#include "engine/value_scale.hpp"
#include "objective/losses.hpp"

namespace modeweave::detail {
namespace {

std::string needs(Loss loss) {
  std::string name = traits_of(loss).name;
  if (loss != Loss::gamma) name[0] = static_cast<char>(std::toupper(name[0]));
  return concat("a ", name, " model needs ", traits_of(loss).range, ", but ");
}

}  // namespace

std::string outside_range(Loss loss, double value) {
  return value < 0 ? needs(loss) + "the value is negative"
                   : concat(needs(loss), "the value is ", value);
}

void check_range(Loss loss, Missing missing, const Bitif& shard, Team& team, int threads) {
  if (!is_likelihood(loss)) return;
  const auto count = [&](const auto& is_counted) {
    const long double own = parallel_sum(shard.blocks(), 64, threads, [&](std::size_t number) {
      double values[kBlockRoom];
      const BlockReader block = shard.block(number);
      block.values(1.0, values);
      return std::count_if(values, values + block.count(), is_counted);
    });
    return team.sum(static_cast<double>(own));
  };
  const LossFunction function{loss, 1};
  const double outside = with_loss_rule(
      loss, [&](auto rule) { return count([](double x) { return !decltype(rule)::accepts(x); }); });
  if (outside != 0) {
    const double negative = count([](double x) { return x < 0; });
    refuse(needs(loss), static_cast<std::uint64_t>(negative != 0 ? negative : outside),
           " of the values are ",
           negative != 0 ? "negative"
           : !function.accepts(0)
               ? "zero; if those are gaps, leave them out and give missing='unknown'"
               : "neither; rows that repeat a cell add up, so drop those first");
  }
  if (missing == Missing::zero && !function.accepts(0) &&
      team.sum(static_cast<double>(shard.nnz)) < cells_in(shard.shape)) {
    refuse(needs(loss),
           "cells that are not stored count as zeros; if they are gaps, give missing='unknown'");
  }
}

}  // namespace modeweave::detail
