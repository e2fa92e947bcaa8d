// A new operator, with the built-in prior: a detector that trails charge along each row, more
// strongly far from its readout at column 0.

#include "scene.hpp"

namespace {

class ChargeTrail : public tessera::CustomOperator {
 public:
  std::string name() const override { return "charge trail"; }
  std::int64_t reach() const override { return 3; }

  void apply(tessera::ConstView x, tessera::View y) const override {
    for_each_term(x, [&](auto c, auto row, auto from, auto to, float share) {
      y(c, row, to) += share * x(c, row, from);
    });
  }
  void adjoint(tessera::ConstView y, tessera::View x) const override {
    for_each_term(y, [&](auto c, auto row, auto from, auto to, float share) {
      x(c, row, from) += share * y(c, row, to);
    });
  }

 private:
  template <class Term>
  void for_each_term(tessera::ConstView window, Term term) const {
    for (std::int64_t line = 0; line < window.channels * window.rows; ++line) {
      for (std::int64_t col = 0; col < window.cols; ++col) {
        const float trailed = std::min(0.4F, 0.2F + 0.003F * static_cast<float>(window.left + col));
        for (std::int64_t lag = 0; lag <= reach() && col + lag < window.cols; ++lag) {
          term(line / window.rows, line % window.rows, col, col + lag,
               lag == 0 ? 1 - trailed : trailed / 3);
        }
      }
    }
  }
};

}  // namespace

int main() {
  const auto trail = std::make_shared<ChargeTrail>();
  const tessera::Image truth = example::scene();
  tessera::Image observed{
      .rows = truth.rows, .cols = truth.cols, .values = std::vector<float>(truth.values.size())};
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): the same noise every time.
  for (float& value : observed.values) value = std::normal_distribution<float>(0, 2)(engine);
  trail->apply({truth.values, 1, truth.rows, truth.cols, 0, 0},
               {observed.values, 1, truth.rows, truth.cols, 0, 0});
  return example::restore_and_judge(observed, {.noise = "2", .draws = 4}, {.optics = trail});
}
