// Arrays through NCCL, with one rank. examples/mpi_heat runs more, where there are more GPUs.
#include <kiln/interop/nccl.hpp>

#include "ranks/messages.hpp"

using namespace kiln;
using namespace testing;

namespace {

nccl::Communicator alone() {
  ncclUniqueId id{};
  REQUIRE(ncclGetUniqueId(&id) == ncclSuccess);
  return {id, 0, 1};
}

}  // namespace

TEST_CASE("NCCL is refused on the CPU device") {
  const DeviceScope scope(Device::cpu());
  check_throws<DeviceError>([] { nccl::Communicator({}, 0, 1); }, {here(), "NCCL needs a GPU"});
}

TEST_CASE("NCCL takes any layout and memory, in stream order" * needs_gpu()) {
  nccl::Communicator ranks = alone();
  check_all_reduce(ranks, ncclMax);
  check_broadcast(ranks);
  check_ring(ranks);
  for (const Memory memory : {Memory::device, Memory::pinned}) check_stream_order(ranks, memory);

  auto x = zeros<int>(2);
  check_throws<Error>([&] { ranks.send(x, 0); }, {here(), "to itself", "send_receive"});
  const DeviceScope scope(Device::cpu());
  check_throws<DeviceError>([&] { ranks.all_reduce(x); }, {here(), "is for cuda:", "cpu"});
}

TEST_CASE("NCCL's work is captured in a graph" * needs_gpu()) {
  nccl::Communicator ranks = alone();
  auto x = numbers_of(0);
  auto y = zeros<int>(3, 2);
  ranks.send_receive(x, 0, x, 0);  // NCCL connects at first use.
  const Stream stream;
  const Graph graph = Graph::capture(stream, [&] {
    ranks.all_reduce(y.transpose(), x);
    ranks.send_receive(x[0], 0, x[1], 0);
  });
  copy(x, numbers_of(1));
  synchronize();
  graph.launch();
  CHECK(to_host(y) == Ints{10, 13, 11, 14, 12, 15});
  CHECK(to_host(x) == Ints{10, 11, 12, 10, 11, 12});
}
