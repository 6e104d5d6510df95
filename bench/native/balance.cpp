#include "balance.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/schedule.hpp"

namespace modeweave::bench {
namespace {

struct Load {
  double busiest = 0;
  double mean = 0;

  // Each task goes to the thread that is free first, as it does at run time.
  template <class Tasks>
  void add_phase(const Tasks& tasks, int threads) {
    std::vector<double> loads(static_cast<std::size_t>(threads));
    for (const auto& task : tasks) *std::ranges::min_element(loads) += task.work;
    busiest += std::ranges::max(loads);
    mean += std::reduce(loads.begin(), loads.end()) / threads;
  }
};

}  // namespace

Balance count_balance(const detail::Bitif& tensor, int threads) {
  Balance balance{};
  Load iteration;
  for (std::size_t level = 0; level < tensor.order(); ++level) {
    const detail::Schedule schedule = make_schedule(tensor, level, detail::solve_work(16), threads);
    Load mode;
    for (Load* load : {&mode, &iteration}) {
      load->add_phase(schedule.tasks, threads);
      load->add_phase(schedule.merge_tasks, threads);
    }
    balance.worst_mode = std::max(balance.worst_mode, mode.busiest / mode.mean);
    balance.longest_copies = static_cast<double>(schedule.copy_rows) / tensor.levels[level].rows();
  }
  balance.work = iteration.busiest / iteration.mean;
  return balance;
}

}  // namespace modeweave::bench
