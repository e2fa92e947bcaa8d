#include "synthetic/scenes.hpp"

#include "support.hpp"

namespace tessera {
namespace {

TEST(Scenes, AreTheSameHoweverTheyAreCut) {
  Dice dice(NoiseKey(4));
  for (const char* name : {"leaves", "cascade", "stars", "cells"}) {
    const Scene scene = Scene::varied(scene_kind(name), 3, dice);
    const Box wide = Box::at(3'000'000, -50, {150, 170});
    const Box part = wide.grown({-31, -58});
    const Tensor image = scene.draw(wide);
    EXPECT_GT(scalar(image.std()), 0.01) << name;
    EXPECT_EQ(largest_difference(crop(image, wide, part), scene.draw(part)), 0) << name;
  }
}

}  // namespace
}  // namespace tessera
