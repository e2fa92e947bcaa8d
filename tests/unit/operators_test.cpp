#include "operators/fourier.hpp"
#include "operators/operator.hpp"
#include "support.hpp"

namespace tessera {
namespace {

double product(const Tensor& a, const Tensor& b) { return scalar((a.to(at::kDouble) * b).sum()); }

TEST(Operators, PassTheAdjointTest) {
  Dice dice(NoiseKey(2));
  for (Index trial = 0; trial < 20; ++trial) {
    const Index factor = 1 + dice.below(3);
    const Box window =
        Box::at(dice.below(9) - 4, dice.below(9) - 4, {9 + dice.below(9), 9 + dice.below(9)})
            .refined(factor);
    const Box support = Box::of({1 + 2 * dice.below(4), 1 + 2 * dice.below(4)});
    const OperatorPointer blur = make_blur(random_image(trial % 2 == 0 ? 1 : 3, support, trial));
    const OperatorPointer varying = make_varying_blur(
        random_image(6, support, trial).unflatten(0, {2, 3, 1}), Box::of({20, 25}));
    for (const auto& op :
         {blur, varying, make_binning(factor), compose(blur, make_binning(factor)),
          compose(varying, make_binning(factor)), make_gradient(Box{0, 0, 12, 40})}) {
      const Tensor x = random_image(3, window, 100 + trial);
      const Tensor image = op->apply(x, window);
      const Tensor y = random_image(image.size(0), Box::of(size_of(image)), 200 + trial);
      EXPECT_NEAR(product(image, y), product(x, op->adjoint(y, window)),
                  1e-5 * std::sqrt(product(image, image) * product(y, y)));
      const Tensor weight =
          random_image(y.size(0), Box::of(trial % 3 == 0 ? size_of(y) : Size{1, 1}), trial);
      EXPECT_LT(largest_difference(op->pull(x, y, weight, window),
                                   op->adjoint(weight * (y - image), window)),
                1e-3);
    }
  }
}

TEST(Spectra, ConvolveAsLibTorchsDoAtAnySize) {
  Dice dice(NoiseKey(3));
  for (Index trial = 0; trial < 60; ++trial) {
    const Box any = Box::of({1 + dice.below(trial % 2 == 0 ? 12 : 150), 1 + dice.below(150)});
    const Box box = trial % 3 == 0 ? any : fast_window(any, 1);
    const Tensor x = random_image(2, box, trial);
    const Tensor kernel = random_image(1, box, 100 + trial) / std::sqrt(box.area());
    const Tensor expected = at::fft_ifft2(at::fft_fft2(x) * at::fft_fft2(kernel));
    EXPECT_LT(largest_difference(filter(x, to_spectrum(kernel)), at::real(expected)), 1e-5);

    const Tensor batch = random_image(6, box, 200 + trial).unflatten(0, {3, 2});
    const Tensor kernels = random_image(3, box, 300 + trial).unsqueeze(1) / std::sqrt(box.area());
    const Tensor sum =
        filtered_sum({{x.expand_as(batch), to_spectrum(kernel)}, {batch, to_spectrum(kernels)}});
    const Tensor second = at::fft_ifft2(at::fft_fft2(batch) * at::fft_fft2(kernels));
    EXPECT_LT(largest_difference(sum, at::real(expected + second)), 1e-5);
  }
}

TEST(Blur, IsTrueConvolution) {
  const Box window = Box::of({20, 24});
  const Tensor psf = random_image(1, Box::of({5, 7}), 0);
  const Tensor x = random_image(1, window, 1);
  const Tensor direct = at::conv2d(x.cpu(), psf.cpu().flip({1, 2}).unsqueeze(0));
  EXPECT_LT(largest_difference(
                crop(make_blur(psf)->apply(x, window), window, window.grown({-2, -3})), direct),
            1e-4);
}

TEST(VaryingBlur, GivesEachSourceTheMixOfItsNearestPsfs) {
  const Box frame = Box::of({9, 40});
  const Tensor psfs = random_image(2, Box::of({3, 3}), 0);
  const auto op = make_varying_blur(psfs.unflatten(0, {1, 2, 1}), frame);
  for (const auto& [col, share] : {std::pair{3, 0.0}, {14, 0.225}, {35, 1.0}}) {
    const Box point = Box::at(4, col, {1, 1});
    const Tensor image =
        op->apply(reframe(at::ones({1, 1, 1}, psfs.options()), point, frame, 0), frame);
    EXPECT_LT(
        largest_difference(crop(image, frame, point.grown(1))[0], psfs[0].lerp(psfs[1], share)),
        1e-5);
  }
}

}  // namespace
}  // namespace tessera
