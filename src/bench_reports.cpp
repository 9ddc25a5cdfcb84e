// The bodies of `kiln/bench` that show and keep results. Only these need nlohmann-json.
#include <kiln/bench/main-inl.hpp>
#include <kiln/bench/plot-inl.hpp>
#include <kiln/bench/report-inl.hpp>
#include <kiln/bench/report_csv-inl.hpp>
#include <kiln/bench/report_json-inl.hpp>
#include <kiln/bench/tuning_file-inl.hpp>
