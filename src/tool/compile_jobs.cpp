// Each core gets a process, since NVRTC's locks keep threads from using more than a few.
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <kiln/bench/output/terminal.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>

#include "compile_jobs.hpp"

namespace kiln::tool {
namespace {

using namespace bench::detail;

std::string subject_of(const CompileJob& job) {
  return concat({job.entry.kernel, " for ", short_name(job.entry.target)});
}

/// A child that compiles one job. It leaves the finished entry in a file, or else why it could not.
class Worker : Immovable {
 public:
  explicit Worker(const CompileJob& job) : job_(job), process_(result_ ? ::fork() : -1) {
    if (process_ < 0) fail<Error>({"cannot start a compiler: ", std::strerror(errno)});
    if (process_ != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::_exit(result_.write(compiled()) ? 0 : 1);
  }

  pid_t process() const { return process_; }

  /// Adds the entry. A form that fails with its host numbers as arguments gets a warning instead.
  void finish(std::vector<BundleEntry>& entries) const {
    const std::string failure = wait_for_program(process_).failure;
    const std::string bytes = result_.read().value_or("");
    const std::string subject = subject_of(job_);
    if (!failure.empty()) fail<Error>({"cannot compile ", subject, ": the compiler ", failure});
    if (auto entry = BundleEntry::decode(bytes)) return entries.push_back(std::move(*entry));
    if (!job_.has_lifted_numbers) fail<Error>({"cannot compile ", subject, ": ", bytes});
    warn_once(subject, {subject,
                        " compiles only with its host numbers as constants, so the bundle "
                        "holds it only for the values that they had"});
  }

 private:
  std::string compiled() const {
    try {
      BundleEntry entry = job_.entry;
      const Compiler compiler = compiler_for_target(entry.target, job_.modes);
      if (entry.binary.image.empty())
        entry.binary = process_wide<KernelCache>().fetch(compiler, job_.source)->binary();
      return entry.encode();
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  const CompileJob& job_;
  const File result_{::memfd_create("kiln entry", MFD_CLOEXEC)};
  pid_t process_;
};

/// Waits until a child has ended, and leaves it to be reaped.
pid_t next_to_end() {
  siginfo_t child{};
  while (::waitid(P_ALL, 0, &child, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) fail<Error>({"cannot wait for a compiler: ", std::strerror(errno)});
  }
  return child.si_pid;
}

}  // namespace

std::vector<BundleEntry> compile_all(std::vector<CompileJob> jobs) {
  // The longest start first, so that no core is left idle at the end.
  std::ranges::sort(jobs, std::greater{}, [](const CompileJob& job) { return job.source.size(); });
  const auto cores = static_cast<std::size_t>(usable_cores());
  std::fprintf(stderr, "Compiling %zu forms of kernels, %zu at a time.\n", jobs.size(), cores);
  using bench::detail::Progress;
  Progress progress("compiling", jobs.size(), Progress::in_logs_too);

  std::vector<BundleEntry> entries;
  std::map<pid_t, std::unique_ptr<Worker>> running;
  for (auto next = jobs.begin(); next != jobs.end() || !running.empty();) {
    if (next != jobs.end() && running.size() < cores) {
      progress.begin_step(subject_of(*next));
      auto worker = std::make_unique<Worker>(*next++);
      running[worker->process()] = std::move(worker);
    } else if (const pid_t child = next_to_end(); running.contains(child)) {
      running.extract(child).mapped()->finish(entries);
    } else {
      wait_for_program(child);  // A child that was inherited through the shell's exec.
    }
  }
  std::ranges::sort(entries, {}, [](const BundleEntry& entry) {
    return std::tie(entry.key.text, entry.key.headers, entry.key.folders);
  });
  return entries;
}

}  // namespace kiln::tool
