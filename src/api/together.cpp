#include "api/checks.hpp"
#include "api/fit.hpp"
#include "core/threads.hpp"
#include "cp/arguments.hpp"
#include "io/crc32.hpp"
#include "io/formats.hpp"
#include "io/splatt_files.hpp"
#include "mpi/shares.hpp"
#include "sparse/fingerprint.hpp"

namespace modeweave::detail {
namespace {

// Processes that disagreed on these would wait at different exchanges.
void check_agreement(std::size_t rank, std::size_t float_bytes, const CpOptions& o, Team& team) {
  std::string text = concat(rank, ' ', float_bytes, ' ', o.seed, ' ', o.max_iters, ' ', o.tol, ' ',
                            static_cast<int>(o.loss), o.nonnegative, o.reg.value_or(0), ' ', o.l1,
                            ' ', o.init.size(), o.checkpoint.empty(), o.resume);
  for (const std::size_t mode : o.mode_order) text += concat(' ', mode);
  for (const std::size_t mode : o.frozen) text += concat(',', mode);
  for (const MatrixView<double>& start : o.init) text += concat(' ', fingerprint(start));
  const Buffer<std::uint32_t> all = team.gather_one(crc32(text));
  if (std::ranges::min(all) != std::ranges::max(all))
    refuse("the processes were given different ranks, options or starts");
}

template <class T, class Share>
CpModel<T> run_together(Communicator& processes, std::size_t rank, const CpOptions& options,
                        const Resources& resources, const Share& share) {
  Team team(processes);
  std::uint64_t sent = 0;
  return team.run([&] {
    const BuildOptions build{.threads = resolve_threads(resources.threads)};
    return cp_of_share<T>(share(build, team), rank, options, resources, team, sent);
  });
}

}  // namespace

Bitif read_share(const Path& path, const ReadOptions& options, Team& team) {
  const Format format = format_of(path);
  return naming(path, [&] {
    require_same_file(path, team);
    if (format == Format::tns) return read_tns_share(path, options, team);
    if (format == Format::bitif) return read_bitif_share(path, options, team);
    return share_of_pieces(read_splatt_bin(map_file(path), options.build), options.build, team);
  });
}

template <class T>
CpModel<T> cp_of_share(const Bitif& share, std::size_t rank, const CpOptions& options,
                       const Resources& resources, Team& team, std::uint64_t& sent) {
  const int threads = threads_for("CP over MPI", {Device::cpu}, resources);
  check_cp_arguments(share.shape, rank, options);
  if (options.missing == Missing::unknown && team.size() > 1)
    refuse("a fit with missing='unknown' runs in one process only");
  check_agreement(rank, sizeof(T), options, team);
  return cp_on_cpu<T>(share, fit_of_tensor(share, rank, options, threads, team), sent);
}

template <class T>
CpModel<T> cp_together(Communicator& processes, const SparseTensor& x, std::size_t rank,
                       const CpOptions& options, const Resources& resources) {
  return run_together<T>(processes, rank, options, resources, [&](const auto& build, Team& team) {
    return share_of_pieces(Bitif::of(x), build, team);
  });
}

template <class T>
CpModel<T> cp_together(Communicator& processes, const Path& path, std::size_t rank,
                       const CpOptions& options, const Resources& resources) {
  return run_together<T>(processes, rank, options, resources, [&](const auto& build, Team& team) {
    return read_share(path, {{}, build}, team);
  });
}

#define MODEWEAVE_INSTANTIATE(T)                                                                 \
  template CpModel<T> cp_of_share(const Bitif&, std::size_t, const CpOptions&, const Resources&, \
                                  Team&, std::uint64_t&);                                        \
  template CpModel<T> cp_together(Communicator&, const SparseTensor&, std::size_t,               \
                                  const CpOptions&, const Resources&);                           \
  template CpModel<T> cp_together(Communicator&, const Path&, std::size_t, const CpOptions&,     \
                                  const Resources&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
