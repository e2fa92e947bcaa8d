// A new likelihood: the speckle of radar, which multiplies each pixel by a gamma variable.

#include "scene.hpp"

namespace {

constexpr double looks = 16;

class Speckle : public tessera::CustomLikelihood {
 public:
  std::string name() const override { return "speckle of 16 looks"; }
  double energy(double reading, double model) const override {
    return looks * (reading / positive(model) + std::log(positive(model)));
  }
  double gradient(double reading, double model) const override {
    return (model - reading) / variance(model);
  }
  double variance(double model) const override { return std::pow(positive(model), 2) / looks; }

 private:
  static double positive(double model) { return std::max(model, 10.0); }
};

}  // namespace

int main() {
  tessera::Image observed = example::scene();
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): the same noise every time.
  for (float& value : observed.values)
    value *= std::gamma_distribution<float>(looks, 1 / looks)(engine);
  return example::restore_and_judge(observed, {.draws = 4},
                                    {.likelihood = std::make_shared<Speckle>()});
}
