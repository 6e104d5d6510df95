#include "api/fit.hpp"
#include "backends/distributed/shards.hpp"
#include "core/threads.hpp"
#include "io/formats.hpp"
#include "io/splatt_files.hpp"

namespace modeweave::detail {
namespace {

// Calls fit(shard, team, counts) in every process.
template <class FitShare>
auto fit_shares(Communicator& processes, const TensorOrPath& x, const Resources& resources,
                const FitShare& fit) {
  Team team(processes);
  EngineCounts counts;
  return team.run([&] {
    const BuildOptions build{.threads = resolve_threads(resources.threads)};
    const Path* const path = std::get_if<Path>(&x);
    return fit(path != nullptr ? read_shard(*path, {{}, build}, team)
                               : shard_of_pieces(Bitif::of(std::get<SparseTensor>(x)), build, team),
               team, counts);
  });
}

}  // namespace

Bitif read_shard(const Path& path, const ReadOptions& options, Team& team) {
  const Format format = format_of(path);
  return naming(path, [&] {
    require_same_file(path, team);
    if (format == Format::tns) return read_tns_shard(path, options, team);
    if (format == Format::bitif) return read_bitif_shard(path, options, team);
    return shard_of_pieces(read_splatt_bin(map_file(path), options.build), options.build, team);
  });
}

template <class T>
CpModel<T> distributed_cp(Communicator& processes, const TensorOrPath& x, std::size_t rank,
                          const CpOptions& options, const Resources& resources) {
  return fit_shares(processes, x, resources,
                    [&](const Bitif& shard, Team& team, EngineCounts& counts) {
                      return cp_of_shard<T>(shard, rank, options, resources, team, counts);
                    });
}

template CpModel<float> distributed_cp(Communicator&, const TensorOrPath&, std::size_t,
                                       const CpOptions&, const Resources&);
template CpModel<double> distributed_cp(Communicator&, const TensorOrPath&, std::size_t,
                                        const CpOptions&, const Resources&);

TuckerModel distributed_tucker(Communicator& processes, const TensorOrPath& x,
                               const std::vector<std::size_t>& ranks, const TuckerOptions& options,
                               const Resources& resources) {
  return fit_shares(processes, x, resources,
                    [&](const Bitif& shard, Team& team, EngineCounts& counts) {
                      return tucker_of_shard(shard, ranks, options, resources, team, counts);
                    });
}

}  // namespace modeweave::detail
