// `kiln bundle`: runs a program, and compiles the kernels that it records into one file.
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include <kiln/bench/output/saving.hpp>
#include <kiln/bench/output/terminal.hpp>
#include <kiln/runtime/bundle/recorder.hpp>

#include "commands.hpp"
#include "compile_jobs.hpp"

namespace kiln::tool {
namespace {

using namespace bench::detail;

constexpr std::string_view portable_cpu = "x86-64-v3";

std::string target_named(std::string_view name) {
  if (name == "cpu") return host_target();
  if (name == portable_cpu) {
    std::string target = "x86-64 sse4.2 popcnt avx fma avx2 bmi bmi2";
    if (const std::string lacking = lacking_words(target, host_target()); !lacking.empty())
      fail<Error>({"cannot bundle for ", name, " on a processor that lacks ", lacking});
    return target;
  }
  const auto sm = whole_number(name.substr(is_gpu_target(name) ? 3 : 0));
  if (!sm || *sm < 75 || *sm > 999) {
    fail<UsageError>({"--arch has \"", name, "\", but it takes GPUs from 75 on, cpu and ",
                      portable_cpu, ", as in --arch 80,90,cpu"});
  }
  return describe(Arch{static_cast<int>(*sm)});
}

/// GPUs come first, and then the processors with the most instructions.
std::vector<std::string> chosen_targets(const CommandLine& line) {
  std::vector<std::string> targets;
  for (const std::string& list : line.values("arch")) {
    for (const std::string_view name : split_text(list, ", ")) {
      std::string target = target_named(name);
      compiler_for_target(target, {});  // Throws now, and not after the program has run.
      if (std::ranges::count(targets, target) == 0) targets.push_back(std::move(target));
    }
  }
  if (targets.empty()) fail<UsageError>({"bundle needs --arch, as in --arch 80,90,cpu"});
  std::ranges::stable_sort(targets, std::greater{}, [](const std::string& target) {
    return is_gpu_target(target) ? SIZE_MAX : target.size();
  });
  return targets;
}

void require_replaceable(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return;
  const File file = open_to_read(path);
  const std::string_view magic = bytes_of(BundleHeader::own_magic);
  const struct stat status = file.status();
  const auto size = std::min(static_cast<std::size_t>(status.st_size), magic.size());
  if (!S_ISREG(status.st_mode) || file.read(0, size) != magic.substr(0, size))
    fail<Error>({"\"", path, "\" is not a bundle, so it is kept. Remove it, or give another -o"});
}

/// The folder in which the program records its kernels. It lies beside the output, where the other
/// machines of a cluster are likely to see it too.
class JobFolder : Immovable {
 public:
  JobFolder(const std::string& output, const std::vector<std::string>& targets)
      : path_(concat({absolute_path(output), partial_mark, "XXXXXX"})) {
    if (::mkdtemp(path_.data()) == nullptr ||
        !replace_file(concat({path_, Recorder::targets_file}), target_lines(targets), 0600))
      fail_to_write(output, errno);
  }
  ~JobFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  std::vector<CompileJob> jobs() const {
    std::vector<CompileJob> all;
    for_each_path(path_, [&](const std::string& path, const struct stat& /*status*/) {
      if (!path.ends_with(CompileJob::extension)) return;
      auto job = CompileJob::decode(read_file(path).value_or(""));
      if (!job) {
        fail<Error>(
            {"the program was built with another version of kiln than this tool, or with "
             "another C++ standard library. Use the tool that is built with it"});
      }
      all.push_back(std::move(*job));
    });
    return all;
  }

 private:
  std::string path_;
};

/// The program keeps the terminal. An interrupt ends only the program, so the folder is removed.
std::vector<CompileJob> record(const std::vector<std::string>& command, const std::string& output,
                               const std::vector<std::string>& targets) {
  const JobFolder folder(output, targets);
  std::vector<std::string> variables = environment_with({});
  variables.push_back(concat({settings::bundling_variable, "=", folder.path()}));

  const auto earlier = std::signal(SIGINT, [](int /*signal*/) {});
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, command[0].c_str(), nullptr, nullptr,
                                   const_cast<char**>(c_strings(command).data()),
                                   const_cast<char**>(c_strings(variables).data()));
  const std::string failure = error != 0 ? concat({"could not be started: ", std::strerror(error)})
                                         : wait_for_program(child).failure;
  std::signal(SIGINT, earlier);

  std::vector<CompileJob> jobs = failure.empty() ? folder.jobs() : std::vector<CompileJob>();
  if (!jobs.empty()) return jobs;
  fail<Error>({"\"", command[0], "\" ", failure.empty() ? "launched no kernel" : failure, ", so \"",
               output, "\" was not written"});
}

void write(const std::string& path, const std::vector<std::string>& targets,
           std::vector<BundleEntry> entries) {
  std::ranges::stable_sort(entries, {}, [&](const BundleEntry& entry) {
    return std::ranges::find(targets, entry.target) - targets.begin();
  });
  if (!replace_file(real_path(path), encode_bundle(targets, entries), 0666))
    fail_to_write(path, errno);
}

/// Prints what a bundle holds. Reading the entries also checks each one's checksum.
void list(const std::string& path) {
  struct Total {
    int forms = 0;
    double bytes = 0;
  };
  const Bundle bundle(path);
  std::map<std::string, std::map<std::string, Total>> totals;  // By target, and then by kernel.
  Total all;
  bundle.for_each_entry([&](const BundleEntry& entry) {
    for (Total* total : {&totals[entry.target][entry.kernel], &all}) {
      ++total->forms;
      total->bytes += static_cast<double>(entry.binary.image.size() + entry.key.text.size());
    }
  });

  Table table({{"device"}, {"forms", Table::right}, {"size", Table::right}, {"kernel"}});
  std::string devices;
  for (const std::string& target : bundle.targets()) {
    append_item(devices, {is_gpu_target(target) ? target : concat({"cpu (", target, ")"})});
    for (const auto& [kernel, total] : totals[target])
      table.add({short_name(target), concat({total.forms}), size_text(total.bytes), kernel});
  }
  print(concat({table.text(), path, ": ", all.forms, " forms of kernels (", size_text(all.bytes),
                ") for ", devices, "\n"}));
}

}  // namespace

int bundle(const CommandLine& line) {
  if (line.has("list")) {
    if (line.operands.size() != 1) fail<UsageError>({"bundle --list takes one file"});
    list(line.operands[0]);
    return 0;
  }
  const std::string output = line.value("output");
  if (output.empty() || line.operands.empty()) {
    fail<UsageError>(
        {"bundle needs a file and a command, as in kiln bundle --arch 90 -o app.kiln "
         "-- ./app"});
  }
  // The program and the tool compile, whatever the deployed program will be told.
  ::unsetenv("KILN_COMPILE");
  const std::vector<std::string> targets = chosen_targets(line);
  require_replaceable(output);
  std::vector<CompileJob> jobs = record(line.operands, output, targets);
  write(output, targets, compile_all(std::move(jobs)));
  list(output);
  return 0;
}

}  // namespace kiln::tool
