// Usage: decompose FILE RANK
#include <iostream>
#include <modeweave/modeweave.hpp>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: decompose FILE RANK");
  const modeweave::SparseTensor x = modeweave::read(argv[1]);
  const modeweave::CpModel<double> model = modeweave::cp(x, std::stoul(argv[2]), {.seed = 1});
  std::cout << x.nnz() << " nonzeros, fit " << model.fit << ", weights";
  for (const double weight : model.weights) std::cout << ' ' << weight;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
