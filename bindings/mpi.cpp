#include <nanobind/stl/pair.h>

#include "api/fit.hpp"
#include "backends/distributed/shards.hpp"
#include "core/threads.hpp"
#include "cp_settings.hpp"

namespace modeweave::python {
namespace {

using detail::Bitif;
using detail::Team;

// Calls mpi4py directly. Python code in between could raise KeyboardInterrupt in one process, after
// the others had begun to wait.
class Mpi4py final : public detail::Communicator {
 public:
  explicit Mpi4py(nb::object comm)
      : mpi_(nb::module_::import_("mpi4py.MPI")),
        comm_(std::move(comm)),
        rank_(nb::cast<int>(comm_.attr("rank"))),
        size_(nb::cast<int>(comm_.attr("size"))) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void sum(std::span<double> values) override {
    const nb::gil_scoped_acquire held;
    comm_.attr("Allreduce")(mpi_.attr("IN_PLACE"),
                            nb::make_tuple(buffer(std::as_bytes(values)), mpi_.attr("DOUBLE")));
  }

  void exchange(std::span<const std::byte> out, const Parts& out_parts, std::span<std::byte> in,
                const Parts& in_parts) override {
    const nb::gil_scoped_acquire held;
    const nb::object word = mpi_.attr("INT");
    comm_.attr("Alltoallv")(nb::make_tuple(buffer(out), out_parts.counts, out_parts.offsets, word),
                            nb::make_tuple(buffer(in), in_parts.counts, in_parts.offsets, word));
  }

 private:
  static nb::object buffer(std::span<const std::byte> bytes) {
    static char nothing;
    char* data =
        bytes.empty() ? &nothing : reinterpret_cast<char*>(const_cast<std::byte*>(bytes.data()));
    return nb::steal(
        PyMemoryView_FromMemory(data, static_cast<Py_ssize_t>(bytes.size()), PyBUF_WRITE));
  }

  nb::object mpi_;
  nb::object comm_;
  int rank_;
  int size_;
};

template <class Body>
auto run_as_team(const nb::object& comm, const Body& body) {
  Mpi4py link(comm);
  Team team(link);
  return without_gil([&] { return team.run([&] { return body(team); }); });
}

// `source` is a tensor, a path, or a .tns file's name and a function that gives its next chunk.
using Chunks = std::pair<std::filesystem::path, nb::callable>;
SparseTensor shard(const nb::object& comm,
                   const std::variant<SparseTensor, Chunks, std::filesystem::path>& source,
                   std::optional<int> index_base, BuildOptions build, bool mmap,
                   const nb::callable& note) {
  build.threads = detail::resolve_threads(build.threads);
  const ReadOptions options{index_base, build, mmap, telling(note)};
  return Bitif::wrap(run_as_team(comm, [&](Team& team) {
    if (const auto* piece = std::get_if<SparseTensor>(&source))
      return shard_of_pieces(Bitif::of(*piece), build, team);
    if (const auto* path = std::get_if<std::filesystem::path>(&source))
      return read_shard(*path, options, team);
    const auto next_chunk = [&] {
      const nb::gil_scoped_acquire held;
      const auto chunk = nb::cast<nb::bytes>(std::get<Chunks>(source).second());
      return std::string(chunk.c_str(), chunk.size());
    };
    return parse_tns_shard(std::get<Chunks>(source).first, next_chunk, options, team);
  }));
}

template <class T>
nb::tuple fit(const nb::object& comm, const SparseTensor& part, std::size_t rank,
              const CpSettings& settings, const Resources& resources) {
  const CpOptions options = settings.options();
  detail::EngineCounts counts;
  CpModel<T> model = run_as_team(comm, [&](Team& team) {
    return detail::cp_of_shard<T>(Bitif::of(part), rank, options, resources, team, counts);
  });
  return nb::make_tuple(to_python(std::move(model)), counts.bytes_exchanged);
}

nb::dict tucker_of_shard(const nb::object& comm, const SparseTensor& part,
                         const std::vector<std::size_t>& ranks, bool float32,
                         const CpSettings& settings, const Resources& resources) {
  const TuckerOptions options = settings.tucker_options(float32);
  detail::EngineCounts counts;
  return to_python(run_as_team(comm, [&](Team& team) {
    return detail::tucker_of_shard(Bitif::of(part), ranks, options, resources, team, counts);
  }));
}

}  // namespace

void bind_mpi(nb::module_& module) {
  module.def("shard", shard, nb::arg("comm"), nb::arg("source"), nb::arg("index_base").none(),
             nb::arg("options"), nb::arg("mmap"), nb::arg("note"));
  module.def("require_same_file", [](const nb::object& comm, const std::filesystem::path& path) {
    run_as_team(comm, [&](Team& team) {
      require_same_file(path, team);
      return true;
    });
  });
  module.def("tucker_of_shard", tucker_of_shard);
  module.def("cp_of_shard_float32", fit<float>);
  module.def("cp_of_shard_float64", fit<double>);
}

}  // namespace modeweave::python
