// The allocator and MPI read the environment before a program starts, so another program sets it.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>

namespace {

bool is_on_one_host() {
  const char* all = std::getenv("OMPI_COMM_WORLD_SIZE");
  const char* here = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (all == nullptr) return std::getenv("PMIX_RANK") == nullptr;
  return here != nullptr && std::string_view(all) == here;
}

/// Probing for cluster networks takes a second, and UCX's hooks on memory half of another.
void do_without_networks() {
  if (std::getenv("OMPI_MCA_pml") == nullptr) setenv("UCX_MEM_EVENTS", "no", /*overwrite=*/0);
  setenv("OMPI_MCA_pml", "ob1", /*overwrite=*/0);
  setenv("OMPI_MCA_btl", "self,sm", /*overwrite=*/0);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  if (is_on_one_host()) do_without_networks();
  // A sweep touches more pages than the processor remembers, unless they are huge ones.
  setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", /*overwrite=*/0);
  std::error_code unknown;
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path() / "../libexec/tessera";
  execv(program.c_str(), argv);
  std::perror(program.c_str());
  return EXIT_FAILURE;
}
