// Usage: mpiexec -n 4 decompose FILE
#include <iostream>
#include <modeweave/mpi.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int process = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &process);
  int status = 0;
  try {
    const std::filesystem::path file = argc == 2 ? argv[1] : "";
    const auto model = modeweave::mpi::cp(MPI_COMM_WORLD, file, 1, {}, {.threads = 1});
    if (process == 0) std::cout << "weight " << model.weights[0] << '\n';
  } catch (const std::exception& error) {
    if (process == 0) std::cerr << error.what() << '\n';
    status = 2;
  }
  MPI_Finalize();
  return status;
}
