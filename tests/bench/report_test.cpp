// Tables, files and plots, through the library, `bench::main` and the `kiln` tool.
#include <sys/times.h>

#include <cmath>
#include <random>
#include <sstream>

#include <kiln/bench/main.hpp>
#include <kiln/bench/output/tuning_file.hpp>
#include <kiln/core/os/files.hpp>
#include <kiln/kiln.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;
using kiln::Error;
using kiln::bench::Measurement;
using kiln::bench::Report;
namespace bench = kiln::bench;

namespace {

const std::string samples = KILN_TEST_SOURCE_DIR "/tests/bench/samples/";
const std::string sample = samples + "benchmarks-1.json", newest = samples + "benchmarks-2.json";

std::string contents(const std::string& path) { return kiln::detail::read_file(path).value(); }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

Outcome tool(Words arguments, const Words& variables = {}) {
  arguments.insert(arguments.begin(), KILN_TEST_TOOL);
  return run_command(arguments, variables);
}

int run_main(Words arguments, const std::vector<bench::Benchmark>& benchmarks) {
  arguments.insert(arguments.begin(), "program");
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  return bench::main(static_cast<int>(argv.size()), argv.data(), benchmarks);
}

/// `text` with one of its values or a few of its bytes changed.
std::string damaged(std::string text, std::minstd_rand& random) {
  constexpr std::array values{"0",     "-1",     "0.5",   "1e-30", "1e30",
                              "1e308", "-1e308", "1e999", "null",  "true",
                              "\"\"",  "[]",     "{}",    "[[1]]", "2147483648"};
  const std::size_t at = random() % text.size();
  const std::size_t value = text.find(": ", at);
  switch (value == std::string::npos ? 0 : random() % 8) {
    case 0: return text.substr(0, at);
    case 1: return text.erase(at, random() % 40);
    case 2: return text.replace(at, 1, 1, static_cast<char>(random()));
    case 3: return text.insert(at, text.substr(random() % text.size(), 40));
    default:
      return text.replace(value + 2, text.find_first_of(",\n", value) - value - 2,
                          values[random() % values.size()]);
  }
}

/// Checks that each of many damaged copies of a sample is either refused by name, or used.
void check_damaged_copies(const std::string& original,
                          const std::function<void(const std::string&)>& use) {
  const TemporaryFolder folder;
  std::minstd_rand random(1);
  int used = 0, refused = 0;
  for (int round = 0; round < 500; ++round) {
    const std::string text = damaged(contents(original), random);
    CAPTURE(text);
    const std::string path = folder.write("damaged.json", text);
    try {
      use(path);
      ++used;
    } catch (const Error& error) {
      check_contains(error.what(), {"cannot read", path});
      ++refused;
    }
  }
  CHECK(used > 25);
  CHECK(refused > 25);
}

}  // namespace

TEST_CASE("files of version 1 keep opening") {
  const Report report = Report::load(sample);
  REQUIRE(report.size() == 2);
  CHECK(report[0].median == 0.0002);
  CHECK(report[0].share_of_peak_bandwidth() == doctest::Approx(0.5));
  CHECK(report[1].parameters == bench::Parameters{{"n", "4194304"}, {"variant", "größer"}});
  CHECK(report[0].unit == "seconds");
  // All that the file said is written again.
  const std::string written = report.json();
  std::size_t at = 0;
  std::istringstream lines(replaced(contents(sample), "\"version\": 1", "\"version\": 2"));
  for (std::string line; std::getline(lines, line) && at != std::string::npos;)
    at = written.find(line, at);
  CHECK(at != std::string::npos);

  const auto trials = bench::detail::read_tuning_file(samples + "tuning-1.json");
  REQUIRE(trials.size() == 1);
  CHECK(trials[0].median == 5e-05);
  CHECK(trials[0].parameters == bench::Parameters{{"tile", "32"}, {"type", "float"}});
  CHECK(trials[0].key == bench::detail::digest("123456789"));
}

TEST_CASE("files of version 2 keep units, modes, versions and counters") {
  const Report report = Report::load(newest);
  CHECK(report.json() == contents(newest));
  CHECK(report[1].counters->dram == 0.9);
  check_contains(report.table(), {"driver 580.1, NVRTC 13.0", "1024 cycles", "0.25 op/cycle",
                                  "4.000 cycles", "cycles, 12 if empty, checks", "DRAM: at 90%"});
  check_contains(report.csv(), {",median,", ",counted_dram,", ",cycles,checks,580.1,13.0,"});
  check_contains(Report(report[0]).plot(), {">cycles per operation<", ">4<"});
  check_throws<Error>([&] { report.plot(); }, {"in cycles beside", "in seconds"});
}

TEST_CASE("a file with a byte order mark, CRLF and a space in its path reads the same") {
  const TemporaryFolder folder;
  const std::string path =
      folder.write("my run.json", "\xef\xbb\xbf" + replaced(contents(sample), "\n", "\r\n"));
  CHECK(Report::load(path).json() == Report::load(sample).json());
  folder.write("my run.json", replaced(contents(sample), "1048576", "1048576.0"));
  CHECK(Report::load(path).json() == Report::load(sample).json());
}

TEST_CASE("a file that cannot be read is named, with the cause") {
  const TemporaryFolder folder;
  const std::string good = contents(sample);
  const auto refuses = [&](const std::string& text, std::string_view cause) {
    const std::string path = folder.write("bad.json", text);
    check_throws<Error>([&] { Report::load(path); }, {path, cause});
  };
  refuses("", "it is empty");
  refuses(good.substr(0, 500), "it is cut short");
  refuses("name,median\n", "it is not JSON");
  refuses("\xff\xfe{", "it is not UTF-8");
  refuses("[1, 2]", "not a kiln-benchmarks file");
  refuses(contents(samples + "tuning-1.json"), "its format is \"kiln-tuning\"");
  refuses(replaced(good, "\"version\": 1", "\"version\": 3"), "version 3 of its format");
  refuses(replaced(good, "0.0004", "\"slow\""),
          "results[1].median is \"slow\", but it must be a number");
  refuses(replaced(good, "0.0004", "-1"), "results[1].median is -1");
  refuses(replaced(good, "0.0004", "1e308"), "must be 0, or from 1e-30 to 1e30");
  refuses("{\"a\": " + std::string(200'000, '[') + std::string(200'000, ']') + ", \"b\": 1}",
          "nest more than 100 deep");
  refuses(replaced(good, "\"fastest\"", "\"least\""), "results[0].fastest is missing");
  refuses(replaced(good, "\"hot\"", "\"warm\""), "one of cold, hot, host, manual");
  check_throws<Error>([&] { Report::load(folder.path()); }, {folder.path(), "Is a directory"});
  check_throws<Error>([] { Report::load("absent.json"); }, {"absent.json", "No such file"});
}

TEST_CASE("a damaged file of benchmarks is refused, or can be shown and written again") {
  const TemporaryFolder folder;
  check_damaged_copies(sample, [&](const std::string& path) {
    const Report report = Report::load(path);
    CHECK(Report::load(folder.write("again.json", report.json())).json() == report.json());
    for (const std::string& text :
         {report.table(), report.csv(), report.plot(), report.roofline()}) {
      CHECK_FALSE(contains(text, "nan"));
      CHECK_FALSE(contains(text, "inf"));
    }
  });
}

TEST_CASE("a damaged tuning file is refused and left as it is, or else added to") {
  check_damaged_copies(samples + "tuning-1.json", [](const std::string& path) {
    const std::string before = contents(path);
    try {
      bench::detail::extend_tuning_file(path, {{.key = "new", .median = 2}});
    } catch (const Error&) {
      CHECK(contents(path) == before);
      throw;
    }
    CHECK(bench::detail::read_tuning_file(path).back().median == 2);
  });
}

TEST_CASE("the table is aligned, and says how each time was taken") {
  CHECK(
      Report::load(sample).table() ==
      "Sample GPU (sm_90, 50.00 MiB of L2, peaks of 3.000 TB/s and 51.20 Top/s in float)\n"
      "benchmark  case                median  noise        bandwidth        operations   samples  "
      "first call  method           time against the baseline                notes\n"
      "saxpy      n=1048576 plain   200.0 us   1.0%  1.500 TB/s  50%  250.0 Gop/s   0%  100 (-2)  "
      "  40.00 ms  cold, 0.50 x L2\n"
      "           n=4194304 größer  400.0 us  50.0%  2.250 TB/s  75%  2.000 Top/s   4%        50  "
      "  1.000 ms  hot x4, 17 x L2  2.000x [1.900, 2.100] slower than plain  [1]\n"
      "[1] Made up for the tests.\n");
}

TEST_CASE("users' text stays text") {
  const Report report(Measurement{.name = "=1+1, \"<b>&\"\n\xff",
                                  .parameters = {{"mode", "-3"}, {"id", "007"}, {"cell", "@A1"}},
                                  .median = 0.5,
                                  .ratio = bench::Ratio{.high = INFINITY}});
  check_contains(report.csv(), {"name,mode_axis,id,cell,mode,",
                                "\"'=1+1, \"\"<b>&\"\"\n\xff\",-3,007,'@A1,cold,"});
  check_contains(report.plot(), {"=1+1, \"&lt;b&gt;&amp;\" \xef\xbf\xbd<"});
  check_contains(report.table(), {"\"<b>&\" ", "too few samples"});

  const TemporaryFolder folder;
  const Report back = Report::load(folder.write("odd.json", report.json()));
  CHECK(back[0].parameters == report[0].parameters);
  CHECK(back[0].ratio->high == INFINITY);
}

TEST_CASE("a plot has a line for each series, or else bars, and a roofline has its roof") {
  const Report report = Report::load(sample);
  check_contains(report.plot(),
                 {">saxpy<", ">n<", ">bandwidth<", ">plain<", ">größer<", "<circle"});
  check_contains(report.plot({.title = "Mine", .y = bench::Metric::time}), {">Mine<", ">500 us<"});
  check_contains(Report(report[0]).plot(), {">n=1048576 plain<", ">1.5 TB/s<"});
  check_contains(report.roofline(), {"3 TB/s, 51.2 Top/s", "operations per byte"});
  CHECK_FALSE(contains(Report(Measurement{}).plot(), "nan"));

  check_throws<Error>([&] { report.plot({.x = "variant"}); },
                      {here(-1), "\"variant\"", "would do are: n"});
  check_throws<Error>([] { Report(Measurement{}).plot({.y = bench::Metric::bandwidth}); },
                      {".bytes"});
  check_throws<Error>([] { Report(Measurement{}).roofline(); }, {".bytes and .operations"});
  check_throws<Error>([] { Report().plot(); }, {"no results"});
}

TEST_CASE("save goes by the ending, and replaces a file only when told to") {
  const TemporaryFolder folder;
  const Report report = Report::load(sample);
  const std::string path = folder.write("run.csv", "precious");
  check_throws<Error>([&] { report.save(path); }, {here(), path, "already exists", ".overwrite"});
  CHECK(contents(path) == "precious");
  report.save(path, {.overwrite = true});
  CHECK(contents(path) == report.csv());
  check_throws<Error>([&] { report.save(folder.path() + "/run.txt"); }, {".json, .csv or .svg"});
  check_throws<Error>([&] { report.save(folder.path() + "/no/run.svg"); }, {"No such file"});
  CHECK(folder.files() == Words{path});
}

TEST_CASE("main runs what its arguments choose") {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/out.json";
  std::string ran;
  const std::vector<bench::Benchmark> all{
      {"copy/small", [&] { return ran += 's', Measurement{}; }},
      {"copy/large", [&] { return ran += 'l', Measurement{}; }},
      {"broken", [&]() -> Report { throw std::runtime_error("as planned"); }}};
  const auto check = [&](const Words& arguments, int status, std::string_view expected) {
    ran.clear();
    CHECK(run_main(arguments, all) == status);
    CHECK(ran == expected);
  };
  check({}, 1, "sl");
  check({"--list"}, 0, "");
  check({"copy/large"}, 0, "l");
  check({"--filter", "c*y/s", "--json", path}, 0, "s");
  CHECK(Report::load(path)[0].name == "copy/small");
  check({"--filter=copy", "--json", path}, 2, "");
  check({"--filter=copy", "--json", path, "--force"}, 0, "sl");
  check({"broken", "--json", path, "--force"}, 1, "");
  CHECK(Report::load(path).size() == 2);
  for (const char* mistake : {"--filter=none", "copy", "--bogus", "--json"})
    check({mistake}, 2, "");
}

TEST_CASE("kiln compare fails on a slowdown beyond both the threshold and the noise") {
  const TemporaryFolder folder;
  const auto slowed = [&](std::size_t row, double factor) {
    Report report = Report::load(sample);
    Measurement& result = report.results[row];
    for (double* time : {&result.median, &result.lower_quartile, &result.upper_quartile})
      *time *= factor;
    return folder.write("new.json", report.json());
  };
  check_contains(tool({"compare", sample, slowed(0, 1.1)}).output,
                 {"+10.0%", "REGRESSION", "1 of 2", "status 1"});
  CHECK(tool({"compare", sample, slowed(0, 1.1), "--threshold", "15"}).succeeded);
  CHECK(tool({"compare", sample, slowed(0, 0.5)}).succeeded);
  check_contains(tool({"compare", sample, slowed(1, 1.1)}).output, {"within the noise", "0 of 2"});

  const std::string part = folder.write("part.json", Report(Report::load(sample)[0]).json());
  check_contains(tool({"compare", sample, part}).output, {"only in the old file"});
  const std::string other = folder.write("other.json", Report(Measurement{}).json());
  check_contains(tool({"compare", sample, other}).output, {"no benchmark in common", "status 2"});
  check_contains(tool({"compare", sample, folder.write("cut.json", "{")}).output,
                 {"cut.json", "cut short", "status 2"});
  check_contains(tool({"compare", sample}).output, {"takes two files", "status 2"});
}

TEST_CASE("kiln compare allows for the noise between processes, and more runs narrow it") {
  const TemporaryFolder folder;
  int files = 0;
  const auto run = [&](double microseconds) {
    const double time = microseconds * 1e-6;
    const Measurement steady{
        .name = "k", .median = time, .lower_quartile = time, .upper_quartile = time};
    return folder.write(std::to_string(++files) + ".json", Report(steady).json());
  };
  const auto verdict = [&](std::initializer_list<double> old,
                           std::initializer_list<double> current) {
    Words words{"compare"};
    for (const double time : old) words.push_back(run(time));
    words.emplace_back("vs");
    for (const double time : current) words.push_back(run(time));
    return tool(words).output;
  };
  check_contains(verdict({4}, {4.72}), {"within the noise", "More runs", "0 of 1"});
  check_contains(verdict({53}, {55.5}), {"REGRESSION"});
  check_contains(verdict({4, 4.02, 4.01, 3.99, 4}, {4.8, 4.79, 4.82, 4.8, 4.81}), {"REGRESSION"});
  check_contains(verdict({50, 50, 50}, {55, 55, 55, 80}), {"REGRESSION"});
  check_contains(verdict({100, 110, 90}, {105, 120, 100}), {"within the noise"});
  CHECK(tool({"compare", folder.path(), folder.path()}).succeeded);
  check_contains(tool({"compare", sample, "vs"}).output, {"OLD... vs NEW...", "status 2"});
}

TEST_CASE("kiln compare says when the modes or the versions differ, and follows the unit") {
  const TemporaryFolder folder;
  Report report = Report::load(newest);
  report.results[0].modes = "default";
  report.results[0].hardware.nvrtc = "13.1";
  report.results[0].hardware.driver_release = "590.2";
  check_contains(tool({"compare", newest, folder.write("new.json", report.json())}).output,
                 {"1024 cycles", "modes differ: checks then, and default now",
                  "NVRTC differ: 13.0 then, and 13.1 now", "drivers differ: 580.1 then"});
}

TEST_CASE("kiln plot writes SVG") {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/plot.svg";
  CHECK(tool({"plot", sample}).output == Report::load(sample).plot());
  CHECK(tool({"plot", sample, "--roofline", "--output", path}).succeeded);
  check_contains(tool({"plot", sample, "--output", path}).output, {"already exists", "--force"});
  CHECK(contents(path) == Report::load(sample).roofline());
  check_contains(tool({"plot", sample, "--y", "speed"}).output, {"\"speed\"", "bandwidth"});
}

TEST_CASE("kiln info runs a kernel, which kiln cache then lists and clears") {
  const TemporaryFolder folder;
  const Words cache{"KILN_CACHE_DIR=" + folder.path()};
  const Outcome info = tool({"info"}, cache);
  CHECK(info.succeeded);
  check_contains(info.output, {"driver", "NVRTC", folder.path(), "ran on"});
  check_contains(tool({"info"}, {"KILN_CXX=absent", cache[0]}).output,
                 {"FAULT: KILN_CXX is \"absent\"", "status 1"});

  const std::string notes = folder.write("notes.txt", "mine");
  folder.write("1.kiln", "damaged");
  folder.write("2.kiln.partial-1", "cut");
  const std::string tuning = folder.path() + "/tuning/a.json";
  bench::detail::extend_tuning_file(tuning, {{.name = "transpose"}});
  check_contains(tool({"cache", "list"}, cache).output, {"fill", "(damaged, ", "transpose"});
  check_contains(tool({"cache", "size"}, cache).output, {"2 kernels", "1 tuning file"});
  check_contains(tool({"cache", "clear"}, cache).output,
                 {"Removed 2 kernels", "Kept 1 tuning file"});
  check_contains(tool({"cache", "clear", "--tuning"}, cache).output,
                 {"Removed 0 kernels", "Removed 1 tuning"});
  CHECK(folder.files() == Words{notes, folder.path() + "/tuning"});
}

TEST_CASE("the cache lists a kernel by its name, whatever attributes stand before that") {
  const TemporaryFolder folder;
  const ScopedVariable cache("KILN_CACHE_DIR", folder.path());
  kiln::kernel([] {}, {.name = "paired", .max_threads = 64, .cluster = 2}).compile(kiln::Arch{90});
  kiln::kernel([] {}, {.name = "lean", .max_threads = 64, .max_registers = 32})
      .compile(kiln::Arch{90});
  check_contains(tool({"cache", "list"}).output, {"paired", "lean"});
}

TEST_CASE("a formula in CSV is guarded behind blanks, and on any line") {
  const auto csv_of = [](const std::string& name) {
    return Report(Measurement{.name = name}).csv();
  };
  check_contains(csv_of(" =1+1"), {"\n' =1+1,"});
  check_contains(csv_of("\n@A1"), {"\"\n'@A1\""});
  check_contains(csv_of("a\n \n=1"), {"\"a\n \n'=1\""});
  check_contains(csv_of("fine\r\n  +cmd\nfine"), {"\"fine\r\n'  +cmd\nfine\""});
  check_contains(csv_of("\u00a0\uff1d1"), {"\n'\u00a0\uff1d1,"});
  check_contains(csv_of("a = b"), {"\na = b,"});
}

TEST_CASE("SVG holds no character that XML forbids") {
  const Report report(Measurement{.name = "a\xef\xbf\xbe-\xef\xbf\xbf-\x01-z", .median = 1});
  check_contains(report.plot(), {"a\xef\xbf\xbd-\xef\xbf\xbd- -z"});
}

TEST_CASE("an empty tuning file has no trials, and is filled") {
  const TemporaryFolder folder;
  for (const char* text : {"", " \n"}) {
    const std::string path = folder.write("tuning.json", text);
    CHECK(bench::detail::read_tuning_file(path).empty());
    bench::detail::extend_tuning_file(path, {{.key = "a", .median = 1}});
    bench::detail::extend_tuning_file(path, {{.key = "a", .median = 2}});
    const auto trials = bench::detail::read_tuning_file(path);
    REQUIRE(trials.size() == 1);
    CHECK(trials[0].median == 2);
  }
}

TEST_CASE("kiln compare takes time in proportion to the results") {
  const TemporaryFolder folder;
  const auto processor_time = [&](int count) {
    Report report;
    for (int k = 0; k < count; ++k)
      report.results.push_back(
          {.name = "copy", .parameters = {{"n", std::to_string(k)}}, .median = 1});
    const std::string before = folder.write("before.json", report.json());
    std::ranges::reverse(report.results);
    const std::string after = folder.write("after.json", report.json());
    tms start{}, stop{};
    ::times(&start);
    check_contains(tool({"compare", before, after}).output, {"0 of " + std::to_string(count)});
    ::times(&stop);
    return stop.tms_cutime - start.tms_cutime + 1;
  };
  CHECK(processor_time(8000) < 20 * processor_time(800));
}
