#include "problem/geometry.hpp"

#include "base/error.hpp"

namespace tessera {
namespace {

Box region_of(Size input, const Options& options) {
  if (options.region.empty()) return Box::of(input);
  const Box region =
      Box::at(options.region[1], options.region[0], {options.region[3], options.region[2]});
  require(!region.empty() && Box::of(input).contains(region),
          "--region {}: it must lie inside the image, which is {} x {}",
          fmt::join(options.region, ","), input.cols, input.rows);
  return region;
}

Size margin_for(Size reach, Index least, Index stride) {
  return {round_up(std::max(reach.rows, least), stride),
          round_up(std::max(reach.cols, least), stride)};
}

}  // namespace

Geometry::Geometry(Size input, const Options& options, Size reach, bool has_network,
                   Index default_tile)
    : Geometry(
          input, region_of(input, options),
          region_of(input, options).grown(std::max<Index>(64, halo_for(reach))) & Box::of(input),
          options, margin_for(reach, has_network ? 4 : 0, options.upsample),
          options.tile.value_or(std::max(default_tile, 6 * halo_for(reach)))) {}

Geometry::Geometry(Size input, const Box& region, const Box& context, const Options& options,
                   Size margin, Index tile)
    : stride(options.upsample),
      image(Box::of(input).shifted(-context.top, -context.left).refined(stride)),
      output(region.shifted(-context.top, -context.left).refined(stride)),
      longest_tile_side(tile),
      tiling(context.refined(stride).size(), margin, tile, 8 * stride) {}

}  // namespace tessera
