#include <kiln/engine/bench_reports.hpp>
