#include "networks/error_network.hpp"

#include "base/filters.hpp"
#include "operators/fourier.hpp"
#include "support.hpp"

namespace tessera {
namespace {

/// A smooth scene whose draws vary by `deviation`, in units of `scale` above `offset`.
Tensor bound_for(double deviation, double scale, double offset) {
  const Box box = Box::of({64, 72});
  const ErrorNetwork network(parse_safetensors(error_network_file(/*colour=*/false)),
                             machine().device());
  const Tensor variance = square(scale * deviation) * box_mean(random_image(2, box, 1).square(), 1);
  return network(ErrorNetwork::features({offset + scale * smooth(random_image(2, box, 0), 2),
                                         variance, at::full_like(variance, square(scale * 0.02)),
                                         random_image(2, box, 2), random_image(2, box, 3)}));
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

TEST(ErrorNetwork, AnEchoGathersABlurredPointAndKeepsNoiseAsItIs) {
  const Box box = Box::at(8, -16, {192, 160});
  const Tensor psf = at::eye(9).unsqueeze(0).roll(3, 2) / 9;
  for (const Index stride : {1, 2}) {
    const OperatorPointer optics = compose(make_blur(psf), make_binning(stride));
    const Tensor noise = random_image(1, box.coarsened(stride), stride);
    EXPECT_NEAR(scalar(echo_of(*optics, noise, box).std()), 1, 0.05);
    const Tensor point = unit_pixel(random_image(1, box, 0), 70, 31);
    EXPECT_EQ(scalar(echo_of(*optics, optics->apply(point, box), box).argmax()), 70 * 160 + 31);
  }
}

TEST(ErrorNetwork, PooledEchoesKeepNoiseAndRaiseWhatTheyShare) {
  const Box box = Box::of({128, 128});
  EXPECT_NEAR(scalar(pooled(random_image(3, box, 0)).std()), 1, 0.02);
  const Tensor shared = random_image(1, box, 1).expand({3, -1, -1});
  EXPECT_LT(largest_difference(pooled(shared), std::sqrt(3) * shared), 1e-5);
}

TEST(ErrorNetwork, AnEchoKeepsNoiseAsItIsWhereThePsfVaries) {
  const Box box = Box::of({384, 384});
  const Tensor squares = at::arange(-8, 9, at::kFloat).square();
  const Tensor psfs =
      (-(squares + squares.unsqueeze(1)) / at::tensor({2.F, 14.F}).view({1, 2, 1, 1, 1})).exp();
  const OperatorPointer optics = make_varying_blur(psfs / psfs.sum({3, 4}, true), box);
  for (const Tensor& part : echo_of(*optics, random_image(1, box, 0), box).chunk(4, 2))
    EXPECT_NEAR(scalar(part.std()), 1, 0.12);
}

}  // namespace
}  // namespace tessera
