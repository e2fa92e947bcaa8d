#include "problem/memory.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "problem/observation.hpp"

namespace tessera {
namespace {

// Measured with bench/scaling.py.
constexpr double program_bytes = 330e6;
constexpr double gpu_library_bytes = 1.2e9;
constexpr double preview_bytes_per_pixel = 130;
constexpr double scratch_bytes_per_value = 260;

/// Fields that each layer of the kernel holds.
double kernel_fields(const Plan& plan, const Options& options) {
  const bool has_dual = plan.method == Method::admm || plan.method == Method::spa;
  const double split_likelihood =
      plan.is_chain() && (options.gain || options.saturation || options.outliers) ? 1 : 0;
  if (plan.is_langevin()) return 2;
  if (plan.method == Method::cycles) return options.reverse_steps.value_or(1) > 1 ? 3 : 2;
  if (plan.denoises) return 3 + split_likelihood;
  return 2 + (options.nonnegative ? 3 : 2) * (has_dual ? 2 : 1) + split_likelihood;
}

/// Rho follows noise that grows with the level. Only the data can tell whether it does.
bool may_vary_rho(const Plan& plan, const Options& options, const RasterInfo& input) {
  if (!options.rho.empty()) return !to_number(options.rho);
  return plan.denoises && !to_number(options.noise) && !find_noise_map(options, input);
}

}  // namespace

MemoryPlan plan_memory(const Machine& machine, const Geometry& geometry, const RasterInfo& input,
                       const Plan& plan, const Options& options, Index halo) {
  const Comm& comm = machine.comm();
  const Tiling& tiling = geometry.tiling;
  const auto layers = static_cast<double>(Sampling::layers_for(plan, tiling));
  const bool compact = input.compact && options.mask.empty();
  const double readings = ((compact ? 0.5 : 1) + (find_noise_map(options, input) ? 1 : 0)) /
                          square(static_cast<double>(geometry.stride));
  const double kept = options.keep_draws ? static_cast<double>(plan.draws * plan.chains) : 0;
  const double rho = may_vary_rho(plan, options, input) ? 1 : 0;
  const double single_fields =
      readings + rho + (plan.draws > 1 ? 2 : 1) + kept + (options.regions.empty() ? 0 : 1);
  const auto tiles = static_cast<double>(tiling.count());
  const double tile_bytes =
      4.0 * static_cast<double>(input.channels) * ratio(tiling.domain().area(), tiling.count());
  const auto fields_for = [&](double ranks) {
    return tile_bytes * (single_fields * std::ceil(tiles / ranks) +
                         kernel_fields(plan, options) * std::ceil(tiles * layers / ranks));
  };
  const Box window = with_halo(tiling, 2 * halo)(tiling.core(0));
  const double scratch =
      scratch_bytes_per_value * static_cast<double>(window.area() * input.channels);

  const double fields = fields_for(comm.size());
  const bool on_gpu = machine.device().is_cuda();
  const bool resident = on_gpu && !comm.any(fields + scratch > 0.85 * machine.device_memory());
  const double tasks = std::min<double>(machine.threads(), std::ceil(tiles * layers / comm.size()));
  const Box overview = geometry.output.coarsened(overview_factor(geometry.output));
  const double preview = preview_bytes_per_pixel * static_cast<double>(overview.area());
  const double fixed = program_bytes + preview + (on_gpu ? gpu_library_bytes : tasks * scratch);
  const double needed = fixed + (resident ? 0 : fields);

  // Ranks on a node share the program's pages, and a rank with no tile needs no more.
  const double busy = std::min(1.0, tiles * layers / comm.size());
  const double available = -comm.max(-machine.host_memory());
  const double own = busy * (needed - program_bytes);
  if (comm.any(own > available)) {
    const double room = available - (fixed - program_bytes);
    require(room > fields_for(tiles * layers),
            "the job needs {} for one tile, and a rank has {}; use a smaller --tile, fewer "
            "--threads or --bands",
            format_bytes(fixed + fields_for(tiles * layers)), format_bytes(available));
    refuse(
        "the job needs {} of memory on each of {} ranks, and has {}; use at least {:.0f} ranks "
        "with that much each, on more nodes, or --region",
        format_bytes(needed), comm.size(), format_bytes(available),
        std::ceil(fields_for(1) / (room - fields_for(tiles * layers))));
  }
  return {comm.max(needed), fixed, resident ? machine.device() : at::kCPU};
}

}  // namespace tessera
