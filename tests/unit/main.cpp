#include "support.hpp"

namespace tessera {
namespace {

std::optional<Machine>& the_machine() {
  static std::optional<Machine> shared;
  return shared;
}

}  // namespace

const Machine& machine() { return *the_machine(); }

}  // namespace tessera

// NOLINTNEXTLINE(bugprone-exception-escape): that ends the test, as it should.
int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  const bool is_root = tessera::the_machine().emplace(MPI_COMM_WORLD, 2, "auto").comm().is_root();
  GTEST_FLAG_SET(brief, !is_root);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  tessera::the_machine().reset();
  MPI_Finalize();
  return status;
}
