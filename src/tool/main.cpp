#include <algorithm>
#include <exception>
#include <optional>
#include <string_view>
#include <vector>

#include "commands.hpp"

namespace kiln::tool {
namespace {

constexpr const char* usage = R"(usage: kiln COMMAND [ARGUMENT...]

kiln info                  the devices, the driver and the compilers, and what is wrong with them
kiln cache list            the compiled kernels and the tuning results on disk
kiln cache size            how much room they take
kiln cache clear           remove the compiled kernels
    --tuning               and the tuning results
kiln bundle -- COMMAND...  run a program, and compile the kernels that it launches into one file
    --arch LIST            for these devices, such as 80,90,cpu. x86-64-v3 is any CPU with AVX2
    -o, --output FILE
kiln bundle --list FILE    check a bundle, and show what it holds
kiln compare OLD NEW       compare two JSON files of benchmarks, or two folders of such runs
kiln compare OLD... vs NEW...
    --threshold PERCENT    the least slowdown that counts as a regression (2)
kiln plot FILE             draw a JSON file of benchmarks as SVG, on standard output
    --output FILE          write it there
    --force                even if that exists
    --filter TEXT          only the results whose names hold TEXT
    --x AXIS               the axis of the sweep to draw along
    --y METRIC             time, bandwidth, operations or time-per-operation
    --title TEXT
    --roofline             draw a roofline

The exit status is 0, or 1 for a regression or a fault that info found, or 2 for an error.
)";

struct Command {
  std::string_view name;
  int (*run)(const CommandLine&);
  std::vector<std::string> options;
  std::optional<std::size_t> operands{};  ///< How many. If unset, the command checks them.
  const char* takes = nullptr;            ///< Describes the operands, for the error.
};

int run(int argc, char** argv) {
  const std::vector<Command> commands{
      {"info", info, {}, 0, "no arguments"},
      {"cache", cache, {"tuning"}, 1, "one of list, size and clear"},
      {"bundle", bundle, {"arch=", "output=", "list"}},
      {"compare", compare, {"threshold="}},
      {"plot",
       plot,
       {"output=", "force", "filter=", "x=", "y=", "title=", "roofline"},
       1,
       "one file"}};
  if (argc < 2) fail<UsageError>({"give a command: info, cache, bundle, compare or plot"});
  const std::string_view name = argv[1];
  if (name != "help" && name != "--help" && name != "-h") {
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end())
      fail<UsageError>(
          {"there is no command \"", name, "\". Use info, cache, bundle, compare or plot"});
    const CommandLine line(argc - 1, argv + 1, command->options);
    if (!line.has("help")) {
      if (command->operands && line.operands.size() != command->operands)
        fail<UsageError>({name, " takes ", command->takes});
      return command->run(line);
    }
  }
  print(usage);
  return 0;
}

}  // namespace
}  // namespace kiln::tool

int main(int argc, char** argv) {
  try {
    const int status = kiln::tool::run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::perror("kiln: cannot write the output");
  } catch (const kiln::tool::UsageError& error) {
    std::fprintf(stderr, "kiln: %s\nTry kiln --help.\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: %s\n", error.what());
  }
  return 2;
}
