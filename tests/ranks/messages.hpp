// What both kinds of communicator must do, with any number of ranks.
#pragma once

#include "support/testing.hpp"

namespace testing {

/// Six numbers that tell which rank made them.
inline kiln::Array<int, 2> numbers_of(int rank) {
  const int base = 10 * rank;
  return kiln::to_device(Ints{base, base + 1, base + 2, base + 3, base + 4, base + 5}, 2, 3);
}

template <class Communicator, class Op>
void check_all_reduce(Communicator& ranks, Op largest) {
  const int size = ranks.size();
  const auto total = [&](int k) { return 5 * size * (size - 1) + size * k; };
  auto whole = numbers_of(ranks.rank());
  ranks.all_reduce(whole);
  CHECK(to_host(whole) == Ints{total(0), total(1), total(2), total(3), total(4), total(5)});

  const auto given = numbers_of(ranks.rank());
  auto result = kiln::full(-1, 2, 3);
  const int top = 10 * (size - 1);
  ranks.all_reduce(result.transpose()[0], given.transpose()[2], largest);
  CHECK(to_host(result) == Ints{top + 2, -1, -1, top + 5, -1, -1});
  ranks.all_reduce(result[1], given[0], largest);
  CHECK(to_host(result) == Ints{top + 2, -1, -1, top, top + 1, top + 2});
  CHECK(to_host(given) == to_host(numbers_of(ranks.rank())));

  ranks.all_reduce(result[0].slice(0, 0));
  check_throws<kiln::ShapeError>([&] { ranks.all_reduce(result[0], given[0].slice(0, 2)); },
                                 {"{2}", "{3}"});
}

template <class Communicator>
void check_broadcast(Communicator& ranks) {
  const int root = ranks.size() - 1;
  const int top = 10 * root;
  const int own = 10 * ranks.rank();
  auto x = numbers_of(ranks.rank());
  ranks.broadcast(x.transpose()[1], root);
  CHECK(to_host(x) == Ints{own, top + 1, own + 2, own + 3, top + 4, own + 5});
  ranks.broadcast(x, root);
  CHECK(to_host(x) == to_host(numbers_of(root)));
  check_throws<kiln::Error>([&] { ranks.broadcast(x, root + 1); }, {here(), "there is no rank"});
}

template <class Communicator>
void check_ring(Communicator& ranks) {
  const int next = (ranks.rank() + 1) % ranks.size();
  const int previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
  auto x = numbers_of(ranks.rank());
  ranks.send_receive(x, next, x, previous);
  CHECK(to_host(x) == to_host(numbers_of(previous)));

  const auto own = numbers_of(ranks.rank());
  auto row = kiln::zeros<int>(6);
  ranks.send_receive(own.transpose(), next, row.slice(kiln::none, kiln::none, -1), previous);
  const int base = 10 * previous;
  const Ints wanted{base + 5, base + 2, base + 4, base + 1, base + 3, base};
  CHECK(to_host(row) == wanted);

  ranks.send(own, std::nullopt);
  ranks.receive(row, std::nullopt);
  CHECK(to_host(row) == wanted);
}

/// Large messages, between kernels on a stream that nothing else waits for.
template <class Communicator>
void check_stream_order(Communicator& ranks, kiln::Memory memory) {
  constexpr int count = 1 << 19;
  const auto add = [](auto i, auto x, auto amount) { x[i] += amount; };
  const int next = (ranks.rank() + 1) % ranks.size();
  const int previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
  auto x = kiln::zeros<int>(memory, count);
  auto y = kiln::zeros<int>(memory, count);
  const kiln::Stream stream;
  const kiln::StreamScope scope(stream);
  for (int k = 0; k < 50; ++k) kiln::parallel_for(count, add, x, ranks.rank() + 1);
  ranks.send_receive(x, next, y, previous);
  kiln::parallel_for(count, add, y, 1);
  CHECK(to_host(y) == Ints(count, 50 * (previous + 1) + 1));
  kiln::parallel_for(count, add, y, 1);
  ranks.all_reduce(y);
  CHECK(to_host(y) == Ints(count, ranks.size() * (25 * (ranks.size() + 1) + 2)));
}

}  // namespace testing
