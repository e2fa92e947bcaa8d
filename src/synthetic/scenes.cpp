#include "synthetic/scenes.hpp"

#include <array>
#include <map>
#include <numbers>

#include "base/error.hpp"

namespace tessera {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;
constexpr double largest_radius = 128;

struct Object {
  double y, x, radius;
  double depth;
  NoiseKey key;  // For whatever else it needs.
};

/// Objects with radii from `radius` to twice that, whose centres are within `reach` of the box.
void scatter(NoiseKey key, const Box& box, double radius, double reach, double per_pixel,
             std::vector<Object>& objects) {
  const Index side = std::clamp<Index>(ceil_index(2 / std::sqrt(per_pixel)), 8, 1024);
  const Box near = box.grown(ceil_index(reach) + 2);
  const Box cells = near.coarsened(side);
  for (Index row = cells.top; row < cells.bottom; ++row) {
    for (Index col = cells.left; col < cells.right; ++col) {
      Dice dice(key / row / col);
      for (Index count = dice.poisson(per_pixel * static_cast<double>(side * side)); count > 0;
           --count) {
        const auto inside = [&](Index cell) {
          return (static_cast<double>(cell) + dice.uniform()) * static_cast<double>(side);
        };
        const Object object{inside(row), inside(col), radius / std::sqrt(dice.uniform(0.25, 1)),
                            dice.uniform(), dice.key()};
        if (near.contains(Box::at(std::lround(object.y), std::lround(object.x), {1, 1})))
          objects.push_back(object);
      }
    }
  }
}

/// Objects from `smallest` to `largest`, back to front. Each octave of radii covers the plane
/// `cover` times, and an object shows out to `extent` radii.
std::vector<Object> octaves(NoiseKey key, const Box& box, double smallest, double largest,
                            double cover, double extent) {
  std::vector<Object> objects;
  for (int octave = 0; std::ldexp(smallest, octave) <= largest; ++octave) {
    const double radius = std::ldexp(smallest, octave);
    scatter(key / octave, box, radius, 2 * radius * extent, cover / (full_turn * square(radius)),
            objects);
  }
  std::ranges::sort(objects, {}, &Object::depth);
  return objects;
}

using Colour = std::array<float, 3>;

Colour tint(Dice& dice, double value, double spread) {
  Colour colour{};
  for (float& part : colour)
    part = static_cast<float>(value * dice.uniform(1 - spread, 1 + spread));
  return colour;
}

struct Paint {
  float hides;  // The share of what lies behind.
  float adds;   // Times the colour.
};

class Canvas {
 public:
  Canvas(const Box& box, Index channels, double background)
      : box_(box), image_(at::full({channels, box.rows(), box.cols()}, background)) {}

  const Tensor& image() const { return image_; }

  /// `profile` takes a pixel's place along and across the object's axis.
  template <class Profile>
  void paint(const Object& object, double reach, double angle, const Colour& colour,
             Profile profile) {
    const Box area =
        box_ &
        Box::at(std::lround(object.y), std::lround(object.x), {1, 1}).grown(ceil_index(reach));
    const auto cosine = static_cast<float>(std::cos(angle));
    const auto sine = static_cast<float>(std::sin(angle));
    float* pixels = image_.data_ptr<float>();
    const Index channels = image_.size(0);
    for (Index row = area.top; row < area.bottom; ++row) {
      for (Index col = area.left; col < area.right; ++col) {
        const auto dy = static_cast<float>(static_cast<double>(row) - object.y);
        const auto dx = static_cast<float>(static_cast<double>(col) - object.x);
        const Paint layer = profile(cosine * dx + sine * dy, cosine * dy - sine * dx);
        float* pixel = pixels + (row - box_.top) * box_.cols() + col - box_.left;
        for (Index c = 0; c < channels; ++c, pixel += box_.area()) {
          *pixel += layer.adds * colour[c] - layer.hides * *pixel;
        }
      }
    }
  }

 private:
  Box box_;
  Tensor image_;
};

float to_float(double value) { return static_cast<float>(value); }
float length(float u, float v) { return std::sqrt(u * u + v * v); }
/// The share of a pixel that lies inside an edge `distance` away.
float coverage(float distance) { return std::clamp(0.5F - distance, 0.F, 1.F); }

Tensor draw_leaves(const Scene& scene, const Box& box) {
  Canvas canvas(box, scene.channels, 0.5);
  for (const Object& leaf :
       octaves(scene.key, box, scene.smallest_radius, largest_radius, 0.6 * scene.crowding, 1.5)) {
    Dice dice(leaf.key);
    const float radius = to_float(leaf.radius);
    const float thinness =
        to_float(dice.chance(0.2) ? dice.log_uniform(0.03, 1) : dice.uniform(0.5, 1));
    const bool cornered = dice.chance(0.4);
    const float shade = to_float(dice.uniform(-0.3, 0.3)) / radius;
    const float stripes = dice.chance(scene.striped) ? to_float(dice.log_uniform(0.04, 0.5)) : 0;
    const float frequency = to_float(full_turn / dice.log_uniform(2.3, 14));
    const float bend = to_float(dice.uniform(-0.3, 0.3)) / radius;
    const double angle = dice.chance(0.25) ? full_turn / 4 * static_cast<double>(dice.below(2))
                                           : dice.uniform(0, full_turn);
    const Colour colour = tint(dice, dice.uniform(0.03, 0.8), 0.25);
    canvas.paint(
        leaf, leaf.radius * (cornered ? 1.42 : 1) + 1, angle, colour, [=](float u, float v) {
          const float w = v / thinness;
          const float round = length(u, w);
          const float cover =
              coverage(cornered ? std::max(std::abs(u) - radius, std::abs(v) - radius * thinness)
                                : (round - radius) * round / (length(u, w / thinness) + 1e-6F));
          const float wave = stripes > 0 && cover > 0
                                 ? stripes * std::sin(frequency * (u + bend * v * (v + u)))
                                 : 0;
          return Paint{cover, cover * (1 + shade * v + wave)};
        });
  }
  return canvas.image();
}

Tensor draw_cascade(const Scene& scene, const Box& box) {
  Canvas logarithm(box, scene.channels, std::log(0.3));
  for (const Object& disc :
       octaves(scene.key, box, scene.smallest_radius, largest_radius, scene.crowding, 1)) {
    Dice dice(disc.key);
    const double strength = 0.16 * dice.normal();
    logarithm.paint(disc, disc.radius + 1, 0, tint(dice, strength, 0.4),
                    [radius = to_float(disc.radius)](float u, float v) {
                      return Paint{0, coverage(length(u, v) - radius)};
                    });
  }
  return logarithm.image().exp();
}

/// Gaussian spots of deviation `width`, with fluxes from `faintest` in a power law.
void add_points(Canvas& canvas, NoiseKey key, const Box& box, double per_pixel, double width,
                double faintest, double range) {
  std::vector<Object> points;
  scatter(key, box, 1, 6 * width, per_pixel, points);
  for (const Object& point : points) {
    Dice dice(point.key);
    const double flux = faintest * std::pow(range, square(dice.uniform()));
    const float spread = to_float(2 * square(width));
    canvas.paint(point, 6 * width, 0, tint(dice, flux, 0.4), [=](float u, float v) {
      return Paint{
          0, spread > 0 ? std::exp(-(u * u + v * v) / spread) / (std::numbers::pi_v<float> * spread)
                        : 1};
    });
  }
}

Tensor draw_stars(const Scene& scene, const Box& box) {
  constexpr double extent = 8;
  Canvas canvas(box, scene.channels, 0);
  for (const Object& galaxy :
       octaves(scene.key / "galaxies", box, 1, 32, 0.004 * scene.crowding, extent)) {
    Dice dice(galaxy.key);
    const float radius = to_float(galaxy.radius);
    const float tilt = to_float(dice.uniform(0.2, 1));
    const float cusp = to_float(dice.uniform(0.7, 1.5));
    const float arms = to_float(dice.chance(0.4) ? dice.uniform(0, 0.7) : 0);
    const double angle = dice.uniform(0, full_turn);
    const Colour colour = tint(dice, dice.log_uniform(0.3, 300), 0.3);
    canvas.paint(galaxy, extent * galaxy.radius, angle, colour, [=](float u, float v) {
      const float r = length(length(u, v / tilt), 0.4F) / radius;
      const float fade = std::max(0.F, 1 - r * r / to_float(square(extent)));
      if (fade == 0) return Paint{0, 0};
      const float spiral =
          arms * r / (1 + r) * std::cos(2 * std::atan2(v / tilt, u) + 5 * std::log(r));
      return Paint{0, fade * fade * std::exp(-1.5F * std::pow(r, cusp)) * (1 + spiral)};
    });
  }
  add_points(canvas, scene.key / "stars", box, 0.002 * scene.crowding, scene.star_width, 1, 1e5);
  return canvas.image();
}

Tensor draw_cells(const Scene& scene, const Box& box) {
  Canvas canvas(box, scene.channels, 0.02);
  for (const Object& body : octaves(scene.key / "bodies", box, 8, 32, 0.25 * scene.crowding, 1.5)) {
    Dice dice(body.key);
    const float radius = to_float(body.radius);
    const bool filament = dice.chance(0.75);
    const float bend = to_float(dice.uniform(-0.5, 0.5)) / radius;
    const float width = to_float(dice.uniform(0.5, 1.5) * std::max(0.7, scene.star_width));
    const double angle = dice.uniform(0, full_turn);
    const Colour colour = tint(dice, dice.log_uniform(0.03, 0.4), 0.9);
    canvas.paint(body, 1.5 * body.radius, angle, colour, [=](float u, float v) {
      if (!filament) return Paint{0, coverage((length(u, 1.3F * v) - radius) / (4 * width))};
      const float off = (v - bend * u * u) / width;
      return Paint{0, coverage((std::abs(u) - radius) / 4) * std::exp(-off * off / 2)};
    });
  }
  add_points(canvas, scene.key / "spots", box, 0.003 * scene.crowding, scene.star_width, 0.1, 20);
  return canvas.image();
}

}  // namespace

SceneKind scene_kind(const std::string& name) {
  using enum SceneKind;
  const std::map<std::string, SceneKind> kinds{
      {"leaves", leaves}, {"cascade", cascade}, {"stars", stars}, {"cells", cells}};
  require(kinds.contains(name), "--scene {}: use leaves, cascade, stars or cells", name);
  return kinds.at(name);
}

Scene Scene::varied(SceneKind kind, Index channels, Dice& dice) {
  const bool opaque = kind == SceneKind::leaves;
  return {.kind = kind,
          .key = dice.key(),
          .channels = channels,
          .smallest_radius = dice.log_uniform(opaque ? 2.5 : 1, opaque ? 32 : 6),
          .crowding = opaque ? 1 : dice.log_uniform(0.15, 3),
          .striped = dice.uniform(0, 0.5),
          .star_width = dice.chance(0.5) ? 0 : dice.log_uniform(0.45, 2)};
}

Tensor Scene::draw(const Box& box) const {
  constexpr std::array painters{draw_leaves, draw_cascade, draw_stars, draw_cells};
  return painters.at(static_cast<std::size_t>(kind))(*this, box);
}

}  // namespace tessera
