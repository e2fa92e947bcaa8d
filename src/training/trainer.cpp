#include "training/trainer.hpp"

#include <ATen/Parallel.h>

#include <future>

#include "base/error.hpp"
#include "base/filters.hpp"
#include "base/text.hpp"
#include "io/image_lists.hpp"
#include "networks/builtin.hpp"
#include "training/examples.hpp"
#include "training/image_sets.hpp"
#include "training/muon.hpp"

namespace tessera {
namespace {

constexpr double validation_level = 25 / 255.0;
constexpr Index batches_per_pool = 32;

Weights own_weights(const std::string& name, Index channels) {
  return reading(name, [&] {
    Weights weights = name == "builtin" ? parse_weights(builtin_file(channels == 3))
                                        : parse_weights(MappedFile(name).bytes());
    require(weights.metadata["format"] == BuiltinNetwork::format,
            "only Tessera's own models can be trained");
    BuiltinNetwork::upgrade(weights);
    require(weights.tensors.at("tail.weight").size(0) == 4 * channels,
            "this model needs the other --channels");
    return weights;
  });
}

/// Patches from each image in turn, far apart: count x channels x side x side.
Tensor reference_patches(const std::vector<Tensor>& images, Index channels) {
  Index side = 128;
  for (const Tensor& image : images)
    side = std::min({side, round_down(image.size(1), 8), round_down(image.size(2), 8)});
  std::vector<Tensor> patches;
  for (Index i = 0; i < (channels == 1 ? 32 : 14); ++i) {
    const Tensor& image = images[i % images.size()];
    const auto place = [&](Index axis, double irrational) {
      const Index visit = i / std::ssize(images);
      return std::lround(std::fmod(0.4 + static_cast<double>(visit) * irrational, 1) *
                         static_cast<double>(image.size(axis) - side));
    };
    const Box box = Box::at(place(1, 0.7549), place(2, 0.5698), {side, side});
    patches.push_back(with_channels(crop(image, Box::of(size_of(image)), box), channels));
  }
  return at::stack(patches);
}

class Trainer {
 public:
  Trainer(const Machine& machine, const TrainingOptions& options, const Reporter& reporter)
      : machine_(machine),
        options_(options),
        reporter_(reporter),
        backend_(Backend::choose(machine.device(), options.precision)),
        key_(options.seed),
        batch_(options.batch.value_or(machine.device().is_cuda() ? 64 : 16)),
        duration_(parse_duration("--duration", options.duration)),
        checkpoint_(with_suffix(options.output, ".checkpoint")) {
    const Index side = options.patch.value_or(machine.device().is_cuda() ? 128 : 64);
    require(side % 8 == 0, "--patch {}: use a multiple of 8", side);
    machine.comm().agree([&] {
      const ImageSets images(options.images, options.validation, side);
      maker_ = {images.training, options.channels, side,
                options.synthetic_share.value_or(options.from.empty() ? 0.35 : 0)};
      reference_ = reference_patches(images.validation, options.channels);
      reporter.say("Training on {} images, validating on {}", images.training.size(),
                   images.validation.size());
      const Weights start = starting_state();
      metadata_ = start.metadata;
      optimiser_ = std::make_unique<Muon>(start, machine.device());
    });
  }

  bool run() {
    const Comm& comm = machine_.comm();
    const double interval = parse_duration("--checkpoint-every", options_.checkpoint_every);
    validate();
    const Stopwatch clock;
    const double earlier = seconds_;
    for (double saved = seconds_; progress() < 1;) {
      step();
      seconds_ = earlier + comm.max(clock.seconds());
      reporter_.show({"training", progress(), seconds_ * (1 / progress() - 1)});
      const bool stop = comm.any(reporter_.should_stop());
      if (stop || seconds_ - saved >= interval) {
        saved = seconds_;
        save(checkpoint_, optimiser_->state(), validate());
      }
      if (stop) return false;
    }
    Weights model = optimiser_->weights(at::kHalf);
    model.tensors["reference"] = reference_.to(at::kHalf);
    save(options_.output, model, validate());
    comm.on_root([&] { fs::remove(checkpoint_); });
    return true;
  }

 private:
  std::string recipe() const {
    return to_text({{"images", maker_.images.size()},
                    {"from", fs::path(options_.from).filename()},
                    {"patch", maker_.side},
                    {"synthetic_share", maker_.synthetic_share},
                    {"seed", options_.seed}});
  }

  Weights starting_state() {
    if (!fs::exists(checkpoint_)) {
      return options_.from.empty() ? BuiltinNetwork::untrained(options_.channels, key_)
                                   : own_weights(options_.from, options_.channels);
    }
    Weights state = own_weights(checkpoint_, options_.channels);
    require(state.metadata["recipe"] == recipe(),
            "{}: it is from another training ({}); delete it or choose another output",
            checkpoint_.string(), state.metadata["recipe"]);
    step_ = std::stoll(state.metadata["steps"]);
    seconds_ = std::stod(state.metadata["seconds"]);
    reporter_.say("Resuming at step {}", step_);
    return state;
  }

  double progress() const {
    return std::min(1.0, options_.steps ? ratio(step_, *options_.steps) : seconds_ / duration_);
  }

  NoiseKey own_key() const { return key_ / machine_.comm().rank(); }

  Example make_pool(Index number) const {
    const Index count = batches_per_pool * batch_;
    Example pool{at::empty({count, options_.channels, maker_.side, maker_.side}),
                 at::empty({count, 1, maker_.side, maker_.side})};
    machine_.for_each(count, [&](Index i) {
      const Example example = maker_(own_key() / "pool" / number / i);
      pool.clean[i].copy_(example.clean);
      pool.level[i].copy_(example.level);
    });
    return pool;
  }

  /// Making examples is slower than a GPU uses them, so there each pool serves many times, while
  /// the host makes the next.
  Example next_batch() {
    const bool on_gpu = machine_.device().is_cuda();
    const Index steps_per_pool = batches_per_pool * (on_gpu ? 16 : 2);
    if (step_ % steps_per_pool == 0 || !pool_.clean.defined()) {
      const Index number = step_ / steps_per_pool;
      const Example pool = next_pool_.valid() ? next_pool_.get() : make_pool(number);
      pool_ = {pool.clean.to(machine_.device()), pool.level.to(machine_.device())};
      if (on_gpu)
        next_pool_ = std::async(std::launch::async, &Trainer::make_pool, this, number + 1);
    }
    Dice dice(own_key() / "batch" / step_);
    const Index first = dice.below((batches_per_pool - 1) * batch_ + 1);
    const Index symmetry = dice.below(8);
    const Tensor jitter =
        (0.2 * dice.key().normal(batch_, Box::of({1, 1}), machine_.device())).exp().unsqueeze(1);
    return {turn(pool_.clean.narrow(0, first, batch_), symmetry),
            jitter * turn(pool_.level.narrow(0, first, batch_), symmetry)};
  }

  Tensor error_of(const Example& batch, NoiseKey key) const {
    const Weights weights{optimiser_->weights(backend_.type).tensors, metadata_};
    Parameters parameters(weights, backend_);
    const Tensor noise = key.normal_like(batch.clean.flatten(0, 1), Box::of(size_of(batch.clean)))
                             .unflatten(0, {-1, options_.channels});
    return BuiltinNetwork(parameters)
               .denoise(batch.clean.addcmul(batch.level, noise), batch.level) -
           batch.clean;
  }

  void step() {
    const Example batch = next_batch();
    at::set_num_threads(machine_.device().is_cpu() ? machine_.threads() : 1);
    const Tensor error = error_of(batch, own_key() / "noise" / step_) / batch.level;
    // The root evens out the levels: at high noise, the error in deviations is tiny.
    (error.square().mean({1, 2, 3}) + 1e-3).sqrt().mean().backward();
    const double peak = options_.learning_rate.value_or(options_.from.empty() ? 2e-3 : 3e-4);
    optimiser_->step(machine_.comm(), peak * rate_share(step_, progress()));
    at::set_num_threads(1);
    ++step_;
  }

  double validate() const {
    const at::NoGradGuard no_gradients;
    const Tensor clean = reference_.to(machine_.device());
    const Tensor error =
        error_of({clean, at::full({1, 1, 1, 1}, validation_level, clean.options())}, NoiseKey(0));
    const double psnr = -10 * std::log10(scalar(error.square().mean()));
    if (machine_.comm().any(!std::isfinite(psnr)))
      fail("training diverged at step {}; lower --learning-rate", step_);
    reporter_.say("Step {}, {}: validation PSNR {:.3f} dB at noise 25/255", step_,
                  format_duration(seconds_), psnr);
    return psnr;
  }

  void save(const fs::path& path, Weights weights, double psnr) const {
    weights.metadata = {{"recipe", recipe()},
                        {"steps", fmt::to_string(step_)},
                        {"seconds", fmt::to_string(seconds_)},
                        {"validation_psnr", fmt::to_string(psnr)}};
    weights.metadata.insert(metadata_.begin(), metadata_.end());
    machine_.comm().on_root([&] { write_whole(path, to_safetensors(weights)); });
  }

  const Machine& machine_;
  const TrainingOptions& options_;
  const Reporter& reporter_;
  Backend backend_;
  NoiseKey key_;
  Index batch_;
  double duration_;
  fs::path checkpoint_;
  ExampleMaker maker_;
  Tensor reference_;
  std::map<std::string, std::string> metadata_;
  std::unique_ptr<Muon> optimiser_;
  Example pool_;
  std::future<Example> next_pool_;
  Index step_ = 0;
  double seconds_ = 0;
};

}  // namespace

bool train(const Machine& machine, const TrainingOptions& options, const Reporter& reporter) {
  std::optional<FileLock> claim;
  machine.comm().on_root([&] {
    std::vector<std::string> inputs{options.from};
    for (const auto& paths : {options.images, options.validation})
      std::ranges::copy(list_images(paths), std::back_inserter(inputs));
    check_not_among({options.output}, inputs);
    claim.emplace(options.output);
  });
  at::globalContext().setDeterministicCuDNN(false);
  at::globalContext().setBenchmarkCuDNN(true);
  return Trainer(machine, options, reporter).run();
}

}  // namespace tessera
