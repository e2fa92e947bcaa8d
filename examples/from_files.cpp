// Restores a file on the program's own communicator, with progress and a way to cancel.
//
//   mpirun -n 2 from_files blurred.fits gaussian:1.5 restored.fits

#include <chrono>
#include <iostream>
#include <tessera/restore.hpp>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);

  const tessera::Options options{.input = argv[1], .output = argv[3], .psf = {argv[2]}, .draws = 2};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::hours(1);
  const tessera::Observer observer{
      .message = [](const std::string& text) { std::cout << text << '\n'; },
      .progress = [](const tessera::Progress& p) { std::cout << p.stage << ' ' << p.done << '\n'; },
      .should_stop = [&] { return std::chrono::steady_clock::now() > deadline; }};
  int status = 0;
  try {
    status = restore(MPI_COMM_WORLD, options, observer) == tessera::Outcome::finished ? 0 : 75;
  } catch (const tessera::Error& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  MPI_Finalize();
  return status;
}
