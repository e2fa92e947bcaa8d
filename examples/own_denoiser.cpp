// A new prior: a mean of those neighbours that differ by no more than noise would explain.

#include "scene.hpp"

namespace {

class BilateralFilter : public tessera::CustomDenoiser {
 public:
  std::string name() const override { return "bilateral filter"; }
  std::int64_t reach() const override { return 2; }

  void denoise(tessera::ConstView noisy, double deviation, tessera::View clean) const override {
    for (std::int64_t row = 0; row < noisy.rows; ++row) {
      for (std::int64_t col = 0; col < noisy.cols; ++col) {
        double sum = 0;
        double total = 0;
        for (auto r = std::max<std::int64_t>(0, row - reach());
             r < std::min(noisy.rows, row + reach() + 1); ++r) {
          for (auto c = std::max<std::int64_t>(0, col - reach());
               c < std::min(noisy.cols, col + reach() + 1); ++c) {
            const double weight =
                std::exp(-std::pow((noisy(0, r, c) - noisy(0, row, col)) / (2.5 * deviation), 2));
            sum += weight * noisy(0, r, c);
            total += weight;
          }
        }
        clean(0, row, col) = static_cast<float>(sum / total);
      }
    }
  }
};

}  // namespace

int main() {
  tessera::Image observed = example::scene();
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): the same noise every time.
  for (float& value : observed.values) value += std::normal_distribution<float>(0, 5)(engine);
  return example::restore_and_judge(observed, {.draws = 4},
                                    {.denoiser = std::make_shared<BilateralFilter>()});
}
