#include "base/error.hpp"
#include "grid/philox.hpp"
#include "grid/windows.hpp"
#include "parallel/exact_sums.hpp"
#include "support.hpp"

namespace tessera {
namespace {

/// A value that no other pixel, channel or layer has.
Tensor addresses(const Box& box, Index layer) {
  const Tensor plane = at::arange(box.top, box.bottom).unsqueeze(1) * 200 +
                       at::arange(box.left, box.right) + 100'000 * layer;
  return at::stack({plane, -plane}).to(at::kFloat);
}

TEST(Tiling, CoversTheDomainOnceAndDealsEveryTileOnce) {
  Dice dice(NoiseKey(1));
  for (int trial = 0; trial < 100; ++trial) {
    const Tiling tiling({1 + dice.below(90), 1 + dice.below(90)}, {dice.below(20), dice.below(20)},
                        1 + dice.below(40), 1 + dice.below(8));
    const Index layers = 1 + dice.below(3);
    const int ranks = 1 + static_cast<int>(dice.below(30));
    const Partition partition(tiling.counts(), layers, ranks);
    const Tensor covered = at::zeros({layers, tiling.domain().rows(), tiling.domain().cols()});
    for (int rank = 0; rank < ranks; ++rank) {
      for (Index position = partition.first(rank); position < partition.first(rank + 1);
           ++position) {
        const auto place = partition.place_of(position);
        ASSERT_EQ(partition.position_of(place), position);
        ASSERT_EQ(partition.owner(position), rank);
        ASSERT_EQ(tiling.touching(tiling.core(place.tile)), std::vector{place.tile});
        crop(covered[place.layer], tiling.domain(), tiling.core(place.tile)).add_(1);
      }
    }
    ASSERT_TRUE(covered.equal(at::ones_like(covered)));
  }
}

TEST(Hypergraph, OfAHundredGigapixelsHasFewNeighboursAndAThinHalo) {
  const Tiling tiling({316'228, 316'228}, {8, 8}, 512, 8);
  const Partition partition(tiling.counts(), 1, 4096);
  ASSERT_GT(tiling.domain().area(), Index{1} << 36);
  for (const int rank : {0, 61, 2047, 4095}) {
    std::vector<Hyperedge> edges;
    Index owned = 0;
    for (Index position = partition.first(rank); position < partition.first(rank + 1); ++position) {
      const Box core = tiling.core(partition.place_of(position).tile);
      edges.push_back({core.grown(40)});
      owned += core.area();
    }
    const Hypergraph graph(tiling, partition, edges);
    Index halo = 0;
    for (const auto& [owner, pins] : graph.pins_of_owner)
      halo += owner == rank ? 0 : pixels_in(pins);
    EXPECT_LE(graph.pins_of_owner.size(), 9U);
    EXPECT_LT(ratio(halo, owned), 0.06);
  }
}

TEST(ParallelWindows, ShowTheRightPixelsForAnyHalo) {
  for (const Index halo : {1, 5, 40}) {
    const Layout layout(machine(), Tiling({19, 27}, {2, 3}, 8, 1), 2, machine().device());
    const Box domain = layout.tiling().domain();
    Field field(layout, 2);
    for (const Tile& tile : layout.tiles()) field.set(tile, addresses(tile.core, tile.layer));
    Windows windows(field, layout, [&](const Box& core) { return core.grown(halo); }, -7);
    for_each_tile(layout, {&windows}, [&](const Tile& tile) {
      const Tensor expected =
          reframe(addresses(domain, tile.layer), domain, tile.core.grown(halo), -7);
      EXPECT_EQ(largest_difference(windows[tile.slot], expected), 0);
    });
  }
}

TEST(ParallelWindows, ReportOneTilesFailureOnEveryRank) {
  const Layout layout(machine(), Tiling({32, 32}, {}, 8, 1), 1, at::kCPU);
  const Field field(layout, 1);
  Windows windows(field, layout, with_halo(layout.tiling(), 2));
  const auto task = [](const Tile& tile) { require(tile.number != 11, "tile 11"); };
  EXPECT_THROW(for_each_tile(layout, {&windows}, task), InputError);
}

TEST(Field, KeepsWholeNumbersIn16BitsAndOthersExactly) {
  const Layout layout(machine(), Tiling({1, 3}, {}, 8, 1), 1, at::kCPU);
  Field field(layout, 1);
  const Tile tile = layout.tiles().front();
  for (const auto& [value, bytes] : {std::pair{65535.F, 2}, {-3.F, 2}, {65536.F, 4}, {0.5F, 4}}) {
    field.set_compact(tile, at::full({1, 1, 3}, value));
    EXPECT_EQ(field.stored(0).element_size(), bytes);
    EXPECT_EQ(scalar(field[tile].max()), value);
  }
}

TEST(ParallelExactSums, LoseNothingToRounding) {
  const Comm& comm = machine().comm();
  const std::vector<double> terms{1e30, 0.25, -1e30, 3, -0.125, 1e-9, -1e-9};
  ExactSums sums(2);
  for (std::size_t i = comm.rank(); i < terms.size(); i += comm.size()) sums.add(0, terms[i]);
  if (comm.is_root()) sums.add(1, not_a_number);
  const auto totals = sums.total(comm);
  EXPECT_EQ(totals[0], 3.125);
  EXPECT_TRUE(std::isnan(totals[1]));
}

TEST(Noise, IsPhiloxByItsAuthorsKnownAnswer) {
  const auto block = philox::encrypt<std::uint64_t>(
      {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822);
  EXPECT_EQ((std::array{block.a, block.b, block.c, block.d}),
            (std::array<std::uint64_t, 4>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

#ifdef __x86_64__
TEST(Noise, HasTheSameBitsWithAvx2AndAvx512) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "this processor has no AVX-512";
  for (const bool normal : {false, true}) {
    const auto filled_by = [&](auto fill) {
      Tensor values = at::empty({2, 40, 48});
      fill({values.data_ptr<float>(), 7, -3, -21, 2, 10, 48}, normal);
      return values;
    };
    const Tensor widest = filled_by(philox::fill_with_avx512);
    EXPECT_TRUE(widest.equal(filled_by(philox::fill_with_avx2)));
    EXPECT_LT(largest_difference(widest, filled_by(philox::fill_portably)), 1e-5);
  }
}
#endif

TEST(Noise, IsTheSameInOverlappingWindowsOnAnyDevice) {
  const Box wide{-13, -7, 50, 61};
  const Box part{-2, 5, 19, 34};
  const NoiseKey key = NoiseKey(3) / "test";
  EXPECT_LT(largest_difference(crop(key.normal(2, wide, at::kCPU), wide, part),
                               key.normal(2, part, machine().device())),
            1e-5);
}

TEST(Noise, IsTheSameFromThePortableLoop) {
  const NoiseKey key(4);
  const Box box{-8, -5, 12, 19};
  for (const bool normal : {false, true}) {
    const Tensor portable = at::empty({2, 20, 24});
    philox::fill_portably({portable.data_ptr<float>(), key.bits(), -2, -5, 2, 5, 24}, normal);
    const Tensor fastest = normal ? key.normal(2, box, at::kCPU) : key.uniform(2, box, at::kCPU);
    EXPECT_LT(largest_difference(portable, fastest), 1e-5);
  }
}

TEST(Noise, IsWhiteAndNormal) {
  const Tensor noise = random_image(2, Box::of({1000, 1000}), 0).to(at::kDouble);
  const double error = 5 / std::sqrt(2e6);
  for (const double bound : {-3.0, -1.0, 0.0, 0.3, 2.0}) {
    EXPECT_NEAR(scalar((noise < bound).to(at::kDouble).mean()),
                std::erfc(-bound / std::sqrt(2.0)) / 2, error / 2);
  }
  EXPECT_NEAR(scalar(noise.square().mean()), 1, 1.5 * error);
  for (const Index axis : {0, 1, 2})
    EXPECT_NEAR(scalar((noise * noise.roll(1, axis)).mean()), 0, 1.5 * error);
  EXPECT_NEAR(scalar((noise * random_image(2, Box::of({1000, 1000}), 1)).mean()), 0, error);
}

TEST(Noise, CountsHaveThePoissonMoments) {
  const Box box = Box::of({400, 400});
  for (const double mean : {0.0, 0.3, 12.0, 39.0, 45.0, 5000.0}) {
    const Tensor counts = NoiseKey(5).poisson(at::full({1, 400, 400}, mean), box).to(at::kDouble);
    EXPECT_NEAR(scalar(counts.mean()), mean, 5 * std::sqrt(mean) / 400);
    EXPECT_NEAR(scalar(counts.var()), mean, 0.03 * mean);
  }
}

}  // namespace
}  // namespace tessera
