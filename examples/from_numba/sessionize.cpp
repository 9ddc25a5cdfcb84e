// Splits a log of clicks into sessions. A new user, or a pause of over an hour, starts one.
#include <chrono>
#include <cstdio>
#include <vector>

#include <kiln/chrono.hpp>
#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;
using namespace std::chrono_literals;

struct Click {
  int user;
  std::chrono::seconds time;
};
KILN_STRUCT(Click, user, time);

/// Names each click's session by the index of its first click.
void sessionize(Span<Index> sessions, Span<bool> starts, Span<const Click> clicks) {
  for (auto i : grid_stride(clicks.size())) {
    starts[i] =
        i == 0 || clicks[i].user != clicks[i - 1].user || clicks[i].time - clicks[i - 1].time > 1h;
  }
  grid_sync();  // A session may have started in another block.
  for (auto i : grid_stride(clicks.size())) {
    auto first = i;
    while_([&] { return !starts[first]; }, [&] { --first; });
    sessions[i] = first;
  }
}

int main() try {
  const std::vector<std::vector<int>> times_by_user{
      {1, 2, 3, 5000, 5001, 5002},
      {1, 2, 3},
      {1, 2, 5000, 5001, 10000, 10001, 10002, 10003, 15000, 150001},
      {1, 5000, 50001, 15000, 20000, 25000, 25001, 25002, 25003}};
  std::vector<Click> clicks;
  for (int user = 1; const std::vector<int>& times : times_by_user) {
    for (const int time : times) clicks.push_back({user, time * 1s});
    ++user;
  }

  std::vector<Index> sessions(clicks.size());
  kernel(sessionize)({2, 16}, copy_out(sessions), empty<bool>(clicks.size()), copy_in(clicks));

  for (const Index session : sessions) std::printf("%ld ", session);
  std::puts("");
  const std::vector<Index> expected{0,  0,  0,  3,  3,  3,  6,  6,  6,  9,  9,  11, 11, 13,
                                    13, 13, 13, 17, 18, 19, 20, 21, 21, 23, 24, 24, 24, 24};
  example::check(sessions == expected, "the sessions");
} catch (const std::exception& error) {
  return example::report(error);
}
