#include "run/job.hpp"

#include <list>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/timings.hpp"
#include "problem/settings.hpp"
#include "run/checkpoint.hpp"
#include "run/job_clock.hpp"
#include "run/job_log.hpp"
#include "run/result_file.hpp"
#include "run/results.hpp"

namespace tessera {
namespace {

fs::path checkpoint_path(const Options& options) {
  return !options.checkpoint.empty() || options.output.empty()
             ? fs::path(options.checkpoint)
             : with_suffix(options.output, ".checkpoint");
}

void check_outputs(const Options& o) {
  std::vector<fs::path> outputs{checkpoint_path(o)};
  if (!o.output.empty()) {
    require(fs::absolute(outputs[0]) != fs::absolute(hdf5_behind(o.output)),
            "--checkpoint {}: that is the output's name", o.checkpoint);
    std::ranges::copy(files_of(o.output), std::back_inserter(outputs));
    std::ranges::copy(companions_of(o.output), std::back_inserter(outputs));
  }
  check_not_among(outputs, input_files(o));
}

Source open_input(const Comm& comm, const JobRequest& request) {
  const Options& o = request.options;
  if (request.image) return {comm, "in memory", *request.image};
  return {comm, o.input, {o.hdu, o.dataset, o.plane, o.bands}};
}

/// A resumed job keeps its tiles, also on a device that would choose others, and what its first
/// version implied.
Options with_saved_choices(Options options, const Checkpoint& checkpoint) {
  if (!options.tile) options.tile = checkpoint.saved<Index>("/identity/tile");
  constexpr Index fewest_until_0_6 = 16;
  if (!options.sweeps && checkpoint.saved<Index>("/identity/sweeps") == fewest_until_0_6)
    options.sweeps = fewest_until_0_6;
  constexpr Index unsplit_until_0_10 = 10;
  if (!options.burn_in && PriorChoice(options.prior).kind == PriorKind::gaussian &&
      checkpoint.saved<Index>("/identity/burn-in") == unsplit_until_0_10)
    options.burn_in = unsplit_until_0_10;
  options.cautious = checkpoint.saved<bool>("/implied/cautious").value_or(options.cautious);
  return options;
}

/// A job that an earlier built-in prior began goes on under the present one.
Json identity_expected_in(const Checkpoint& checkpoint, const Problem& problem) {
  const std::set<Json> grey_and_colour_until_0_5{4260038615, 215989301};
  const Json saved = checkpoint.saved<Json>("/identity/prior").value_or(nullptr);
  Json identity = problem.identity;
  if (problem.options.prior == "builtin" && identity["prior"].is_number() &&
      grey_and_colour_until_0_5.contains(saved))
    identity["prior"] = saved;
  return identity;
}

class Job {
 public:
  Job(const Machine& machine, const JobRequest& request, JobClock& clock, JobLog& log)
      : comm_(machine.comm()),
        request_(request),
        clock_(clock),
        log_(log),
        reporter_(log.around(request.observer), comm_.is_root()),
        checkpoint_(comm_, checkpoint_path(request.options), request.options.restart, reporter_),
        problem_(
            machine, open_input(comm_, request), with_saved_choices(request.options, checkpoint_),
            request.extensions, request.injection ? &*request.injection : nullptr,
            checkpoint_.saved<bool>("/implied/cautious if bright").value_or(false), reporter_) {
    const Options& options = problem_.options;
    checkpoint_.check_identity(identity_expected_in(checkpoint_, problem_));
    add_stage("sampling", 0, problem_.posterior, problem_.plan,
              {options.keep_draws, problem_.regions ? &*problem_.regions : nullptr,
               problem_.geometry.output});
    if (problem_.posterior.prior.kind == PriorKind::network &&
        problem_.plan.method != Method::admm && !options.no_calibration) {
      const Trial& trial = trial_.emplace(problem_);
      // A trial that has gone further than is now wanted starts again.
      const bool is_ahead = checkpoint_.saved<Index>("/stages/calibrating/counters/draws") >
                            trial.plan().draws * trial.plan().chains;
      add_stage("calibrating", is_ahead ? -1 : trial.checksum(), trial.posterior(), trial.plan(),
                trial.records());
    }
    clock_.expect_checkpoint_of(problem_.memory.bytes_per_rank - problem_.memory.fixed_bytes);
    announce(machine);
  }

  JobResult run() {
    resume();
    if (problem_.options.dry_run) return predict();
    timings_["setup"] = clock_.seconds();
    for (Stage* stage : stages_in_order()) {
      if (trial_) stages_.back().sampling->stop_at(trial_->draws_for(main().plan().draws));
      if (!sample(*stage)) return stop();
    }
    if (has_advanced_) save(/*is_final=*/true);
    // Writing the result takes about as long as a few checkpoints.
    if (has_advanced_ && comm_.any(clock_.must_stop(3))) return stop();
    return deliver();
  }

 private:
  Sampling& main() { return *stages_.front().sampling; }

  /// The short trial goes first, unless it must wait to see how many draws the image takes.
  std::vector<Stage*> stages_in_order() {
    std::vector<Stage*> order;
    for (Stage& stage : stages_) order.push_back(&stage);
    if (!problem_.options.mc_error) std::ranges::reverse(order);
    return order;
  }

  void add_stage(const std::string& name, Index key, const Posterior& posterior, const Plan& plan,
                 Records records) {
    const Index layers = checkpoint_.saved<Index>("/stages/" + name + "/layers").value_or(0);
    stages_.push_back({name, key, std::make_unique<Sampling>(posterior, plan, records, layers)});
  }

  void announce(const Machine& machine) const {
    const Plan& plan = problem_.plan;
    const auto& denoiser = problem_.model.denoiser;
    reporter_.say(
        "Method {}, prior {}: {} draws, {} sweeps; {} tiles on {} ranks of {} threads, {}",
        name_of(plan.method),
        denoiser ? denoiser->traits().name + " in " + problem_.options.precision
                 : problem_.options.prior,
        plan.draws * plan.chains, plan.length() * (plan.is_chain() ? plan.chains : plan.draws),
        problem_.geometry.tiling.count(), comm_.size(), machine.threads(), machine.device().str());
  }

  void resume() {
    const Plan& plan = problem_.plan;
    const Index drawn =
        checkpoint_.saved<Index>("/stages/sampling/counters/draws").value_or(0) / plan.chains;
    require(
        drawn <= plan.draws,
        "--draws {}: the checkpoint already has {}; ask for that many or more, or use --restart",
        plan.draws, drawn);
    if (checkpoint_.load(stages_))
      reporter_.say("Resuming from the checkpoint, at {:.0f} %", 100 * main().done());
    main().stop_if_precise();
  }

  JobResult predict() {
    const Posterior& posterior = problem_.posterior;
    constexpr double seconds_to_launch = 1;
    double seconds = seconds_to_launch + clock_.seconds();
    for (Stage& stage : stages_) seconds += stage.sampling->rehearse();
    const auto values = static_cast<double>(posterior.channels() * problem_.geometry.output.area());
    const double seconds_to_deliver_a_value = trial_ ? 5e-7 : 2.4e-7;
    seconds += seconds_to_deliver_a_value * values / (comm_.size() * posterior.machine().threads());
    reporter_.say(
        "Dry run: the inputs are fine. The job needs about {} of memory for each rank, {} of disk, "
        "and {}",
        format_bytes(problem_.memory.bytes_per_rank), format_bytes((29 + 2 * 16) * values),
        format_duration(seconds));
    return {Outcome::finished};
  }

  /// False if the job has to stop first. Every launch makes at least one sweep.
  bool sample(Stage& stage) {
    Sampling& sampling = *stage.sampling;
    const Stopwatch stage_clock;
    const auto phases_before = PhaseTimer::totals();
    const double at_first = sampling.done();
    while (!sampling.finished()) {
      if (has_advanced_ && comm_.any(reporter_.should_stop() || clock_.must_stop())) {
        save(/*is_final=*/false);
        return false;
      }
      if (has_advanced_ && comm_.any(clock_.checkpoint_is_due())) save(/*is_final=*/false);
      const Stopwatch sweep_clock;
      sampling.advance();
      has_advanced_ = true;
      clock_.note_sweep(sweep_clock.seconds());
      reporter_.show(
          {stage.name, sampling.done(),
           stage_clock.seconds() * (1 - sampling.done()) / (sampling.done() - at_first)});
    }
    sampling.release_scratch();
    timings_[stage.name] = stage_clock.seconds();
    const auto phases = PhaseTimer::totals();
    for (std::size_t i = 0; i < phases.size() && &sampling == &main(); ++i)
      timings_["phases"][phase_names.at(i)] = phases.at(i) - phases_before.at(i);
    return true;
  }

  void save(bool is_final) {
    const Stopwatch clock;
    checkpoint_.save(problem_.identity, stages_, is_final);
    clock_.note_checkpoint(clock.seconds());
    timings_["checkpoints"] = timings_.value("checkpoints", 0.0) + clock.seconds();
    log_.add("checkpoint", {{"done", main().done()}, {"seconds", clock.seconds()}});
  }

  JobResult stop() {
    reporter_.say("Stopped at {:.0f} %; the same command resumes from {}", 100 * main().done(),
                  checkpoint_path(problem_.options).string());
    return {Outcome::stopped};
  }

  JobResult deliver() {
    const Posterior& posterior = problem_.posterior;
    Results results(
        problem_, main(),
        trial_ ? std::optional(trial_->calibrate(*stages_.back().sampling)) : std::nullopt);
    std::map<std::string, Field> kept;
    if (request_.image) {
      for (const auto& name : results.image_names())
        kept.emplace(name, Field(*posterior.layout, posterior.channels()));
    }
    const auto keep = [&](const Tile& tile, const Results::Images& images) {
      for (auto& [name, field] : kept) field.set(tile, images.at(name));
    };
    timings_["peak_memory"] = comm_.max(peak_memory());
    problem_.options.output.empty() ? results.produce(keep)
                                    : results.write(timings_, reporter_, keep);
    for (const std::string& line : verdict(results.figures(), main().plan()))
      reporter_.say("{}", line);
    if (problem_.options.mc_error)
      reporter_.say("The Monte Carlo error is {:.3g} after {} draws", main().mc_error(),
                    main().plan().draws);
    if (!problem_.options.output.empty())
      reporter_.say("Wrote {} in {}", problem_.options.output, format_duration(clock_.seconds()));

    JobResult result{.outcome = Outcome::finished,
                     .size = problem_.geometry.output.size(),
                     .regions = results.regions()};
    if (request_.injection) result.faint_flux = faint_flux(posterior);
    for (const auto& [name, field] : kept) {
      for (const Tensor& image : gather(field, {{problem_.geometry.output}}))
        result.images[name] = image;
    }
    return result;
  }

  const Comm& comm_;
  const JobRequest& request_;
  JobClock& clock_;
  JobLog& log_;
  Reporter reporter_;
  Checkpoint checkpoint_;
  Problem problem_;
  std::optional<Trial> trial_;
  std::vector<Stage> stages_;
  bool has_advanced_ = false;
  Json timings_ = Json::object();
};

}  // namespace

JobResult run_job(MPI_Comm comm, const JobRequest& request) {
  const Options& options = request.options;
  check_options(options);
  JobClock clock(options);
  int support = 0;
  MPI_Query_thread(&support);
  const Machine machine(
      comm, support < MPI_THREAD_SERIALIZED ? 1 : static_cast<int>(options.threads.value_or(0)),
      options.device);

  std::list<FileLock> claims;
  JobLog log;
  machine.comm().on_root([&] {
    check_outputs(options);
    for (const fs::path& path : {fs::path(options.output), checkpoint_path(options)}) {
      if (!path.empty()) claims.emplace_back(path);
    }
    if (!options.output.empty() && !options.dry_run) log.open(options.output);
  });
  log.add("start", {{"ranks", machine.comm().size()}, {"version", TESSERA_VERSION}});
  try {
    JobResult result = Job(machine, request, clock, log).run();
    log.add(result.outcome == Outcome::finished ? "finished" : "stopped",
            {{"peak_memory", machine.comm().max(peak_memory())}});
    return result;
  } catch (const Error& error) {
    log.add("failed", {{"text", error.what()}});
    throw;
  }
}

}  // namespace tessera
