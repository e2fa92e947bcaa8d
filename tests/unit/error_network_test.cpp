#include "networks/error_network.hpp"

#include "base/filters.hpp"
#include "support.hpp"

namespace tessera {
namespace {

/// A smooth scene whose draws vary by `deviation`, in units of `scale` above `offset`.
Tensor bound_for(double deviation, double scale, double offset) {
  const Box box = Box::of({64, 72});
  const ErrorNetwork network(parse_safetensors(error_network_file()), machine().device());
  const Tensor variance = square(scale * deviation) * box_mean(random_image(2, box, 1).square(), 1);
  return network(ErrorNetwork::features({offset + scale * smooth(random_image(2, box, 0), 2),
                                         variance, at::full_like(variance, square(scale * 0.02)),
                                         random_image(2, box, 2)}));
}

TEST(ErrorNetwork, IsBlindToOffsetAndScale) {
  const Tensor plain = bound_for(0.01, 1, 0);
  EXPECT_LT(largest_difference(bound_for(0.01, 3000, -500) / 3000, plain),
            1e-3 * scalar(plain.max()));
}

TEST(ErrorNetwork, ExpectsMoreErrorWhereDrawsVaryMore) {
  const double one_draw = scalar(bound_for(0, 1, 0).mean());
  const double narrow_draws = scalar(bound_for(0.01, 1, 0).mean());
  EXPECT_GT(one_draw, 0);
  EXPECT_GT(narrow_draws, one_draw);
  EXPECT_GT(scalar(bound_for(0.04, 1, 0).mean()), 1.5 * narrow_draws);
}

}  // namespace
}  // namespace tessera
