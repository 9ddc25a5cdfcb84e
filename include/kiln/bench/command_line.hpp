// The arguments of a program, through getopt_long.
#pragma once

#include <getopt.h>

#include <algorithm>
#include <string>
#include <vector>

#include <kiln/bench/output/text.hpp>

namespace kiln::bench::detail {

struct KILN_EXPORT UsageError : Error {
  using Error::Error;
};

class CommandLine {
 public:
  /// A name that ends with "=" takes a value. There is always `--help`, or `-h`. `-o` is short
  /// for `--output`.
  CommandLine(int argc, char** argv, std::vector<std::string> names) {
    constexpr int first_code = 256;
    names.emplace_back("help");
    std::vector<option> known;
    for (std::string& name : names) {
      const bool takes_value = name.ends_with('=');
      if (takes_value) name.pop_back();
      known.push_back({name.c_str(), takes_value ? required_argument : no_argument, nullptr,
                       first_code + static_cast<int>(known.size())});
    }
    known.push_back({});

    const char* const letters = std::ranges::count(names, "output") != 0 ? ":ho:" : ":h";
    optind = 0;
    for (int code = 0; (code = ::getopt_long(argc, argv, letters, known.data(), nullptr)) != -1;) {
      if (code == ':') fail<UsageError>({argv[optind - 1], " needs a value"});
      if (code == '?') {
        const bool is_letter = optopt > 0 && optopt < first_code;
        fail<UsageError>({"there is no option ", is_letter
                                                     ? std::string{'-', static_cast<char>(optopt)}
                                                     : std::string(argv[optind - 1])});
      }
      given_.push_back({code == 'h'   ? "help"
                        : code == 'o' ? "output"
                                      : names[static_cast<std::size_t>(code - first_code)],
                        optarg != nullptr ? optarg : ""});
    }
    operands.assign(argv + optind, argv + argc);
  }

  bool has(std::string_view name) const { return find_parameter(given_, name) != nullptr; }

  std::vector<std::string> values(std::string_view name) const {
    std::vector<std::string> found;
    for (const Parameter& option : given_) {
      if (option.name == name) found.push_back(option.value);
    }
    return found;
  }

  /// The last value, if the option is repeated.
  std::string value(std::string_view name, const std::string& otherwise = "") const {
    return has(name) ? values(name).back() : otherwise;
  }

  std::vector<std::string> operands;

 private:
  Parameters given_;
};

}  // namespace kiln::bench::detail
