// A device for each rank, and arrays between ranks, through MPI.
#pragma once

#include <optional>

#include <kiln/kiln.hpp>
#include <kiln/ranks/mpi_calls.hpp>

namespace kiln::mpi {

/// This process's number among the ranks of `group` on its machine. All of them must call it.
inline int local_rank(MPI_Comm group = MPI_COMM_WORLD,
                      detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::require_mpi(where);
  MPI_Comm machine = MPI_COMM_NULL;
  detail::check_mpi(MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
                    "MPI_Comm_split_type", where);
  int rank = 0;
  MPI_Comm_rank(machine, &rank);
  MPI_Comm_free(&machine);
  return rank;
}

/// Deals a machine's GPUs out to its ranks in turn, and selects this rank's for the calling thread.
/// With no GPU, or if `KILN_DEVICE` names one device, it keeps to that. All ranks must call it.
inline Device select_device(MPI_Comm group = MPI_COMM_WORLD,
                            detail::SourceLocation where = detail::SourceLocation::current()) {
  const int rank = local_rank(group, where);
  const std::string_view choice = detail::settings::text("KILN_DEVICE");
  const int gpus = choice.empty() || choice == "cuda" ? Device::gpu_count() : 0;
  const Device device = gpus > 0 ? Device::gpu(rank % gpus, where) : Device::current();
  device.select();
  return device;
}

struct CommunicatorOptions {
  /// Whether MPI takes a GPU's memory. If unset, Open MPI and MPICH are asked, and others do not.
  std::optional<bool> cuda_aware{};
};

/// Passes arrays of any layout between ranks. Each call waits for the current stream, and has
/// finished when it returns. One thread at a time may use it.
class Communicator {
  using Where = detail::SourceLocation;

 public:
  /// All ranks of `group` must make one. Its messages never mix with those of `group`.
  explicit Communicator(MPI_Comm group = MPI_COMM_WORLD, const CommunicatorOptions& options = {},
                        Where where = Where::current()) {
    detail::require_mpi(where);
    if (group == MPI_COMM_NULL)
      detail::fail<Error>(where, {"this is MPI_COMM_NULL. Only a group's own ranks can use it"});
    is_cuda_aware_ = options.cuda_aware.value_or(detail::mpi_knows_cuda());
    detail::check_mpi(MPI_Comm_dup(group, &native_), "MPI_Comm_dup", where);
    MPI_Comm_set_errhandler(native_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(native_, &rank_);
    MPI_Comm_size(native_, &size_);
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() {
    if (detail::is_mpi_running()) MPI_Comm_free(&native_);
  }

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm native() const { return native_; }
  bool is_cuda_aware() const { return is_cuda_aware_; }

  /// Combines the ranks' arrays element by element, and gives each rank the result.
  template <detail::DeviceArray To, detail::DeviceArray From>
  void all_reduce(To&& to, const From& from, MPI_Op op = MPI_SUM, Where where = Where::current()) {
    using T = element_t<To>;
    static_assert(detail::MpiNumber<T>,
                  "kiln: MPI reduces only bool, integers, float, double and complex numbers. "
                  "Convert the array, or view it as numbers with as<U>");
    const auto result = detail::destination(to, where);
    const auto wire = place_for(result, incoming_, where);
    kiln::copy(wire, from, where);
    wait(where);
    detail::check_mpi(MPI_Allreduce(MPI_IN_PLACE, wire.data(), detail::mpi_count(wire, where),
                                    detail::mpi_type<T>(), detail::mpi_operation<T>(op), native_),
                      "MPI_Allreduce", where);
    deliver(result, wire, where);
  }

  /// The same, in place.
  template <detail::DeviceArray X>
  void all_reduce(X&& array, MPI_Op op = MPI_SUM, Where where = Where::current()) {
    all_reduce(array, array, op, where);
  }

  /// Gives every rank the elements that `root` has.
  template <detail::DeviceArray X>
  void broadcast(X&& array, int root, Where where = Where::current()) {
    const bool is_root = detail::checked_rank(root, size_, where) == rank_;
    const auto view = detail::destination(array, where);
    const auto wire = place_for(view, incoming_, where);
    if (is_root) kiln::copy(wire, view, where);
    wait(where);
    detail::check_mpi(MPI_Bcast(wire.data(), detail::mpi_count(wire, where),
                                detail::mpi_type<element_t<X>>(), root, native_),
                      "MPI_Bcast", where);
    if (!is_root) deliver(view, wire, where);
  }

  /// It may wait until `to` receives. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void send(const X& array, std::optional<int> to, int tag = 0, Where where = Where::current()) {
    const auto view = detail::origin(array);
    exchange(view, to, decltype(view){}, std::nullopt, tag, where);
  }

  /// The message must have the array's size. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void receive(X&& array, std::optional<int> from, int tag = 0, Where where = Where::current()) {
    const auto view = detail::destination(array, where);
    exchange(decltype(view){}, std::nullopt, view, from, tag, where);
  }

  /// Both at once, so that a ring of ranks cannot deadlock. The arrays may overlap.
  template <detail::DeviceArray Out, detail::DeviceArray In>
  void send_receive(const Out& outgoing, std::optional<int> to, In&& incoming,
                    std::optional<int> from, int tag = 0, Where where = Where::current()) {
    exchange(detail::origin(outgoing), to, detail::destination(incoming, where), from, tag, where);
  }

 private:
  template <class Out, class In>
  void exchange(Out out, std::optional<int> to, In in, std::optional<int> from, int tag,
                Where where) {
    using namespace detail;
    const int target = peer(to, where);
    const int source = from == MPI_ANY_SOURCE ? *from : peer(from, where);
    const bool sends = target != MPI_PROC_NULL;
    const bool receives = source != MPI_PROC_NULL;
    if (!sends && !receives) return;
    const Out sent =
        sends ? place_for(out, outgoing_, where, bytes_of(out).meets(bytes_of(in))) : Out{};
    const In received = receives ? place_for(in, incoming_, where) : In{};
    if (sends) kiln::copy(sent, out, where);
    wait(where);
    MPI_Datatype type = mpi_type<typename In::value_type>();
    MPI_Status message{};
    const int status = MPI_Sendrecv(sent.data(), sends ? mpi_count(sent, where) : 0,
                                    mpi_type<typename Out::value_type>(), target, sends ? tag : 0,
                                    received.data(), receives ? mpi_count(received, where) : 0,
                                    type, source, tag, native_, &message);
    if (!receives) return check_mpi(status, "sending", where);
    check_received(status, message, type, received.size_bytes(), where);
    deliver(in, received, where);
  }

  int peer(std::optional<int> rank, Where where) const {
    const int given = rank.value_or(MPI_PROC_NULL);
    return given == MPI_PROC_NULL ? given : detail::checked_rank(given, size_, where);
  }

  /// The view itself if MPI can take it, and otherwise room for it in `stage`.
  template <class T, int N>
  View<T, N> place_for(const View<T, N>& view, Array<std::byte>& stage, Where where,
                       bool must_stage = false) {
    using namespace detail;
    refuse_while_tracing("this passes an array between ranks", where);
    require_mpi(where);
    if (mpi_count(view, where) == 0) return view;
    require_alive(residence_of(view), where);
    if (!must_stage && view.is_contiguous() &&
        mpi_can_use(view.data(), residence_of(view), is_cuda_aware_)) {
      order_for(residence_of(view), std::is_const_v<T> ? Use::read : Use::write);
      return view;
    }
    if (stage.size_bytes() < view.size_bytes()) {
      stage = {};
      stage = make_array<std::byte, 1>(is_cuda_aware_ ? Memory::shareable : Memory::pinned,
                                       {static_cast<Index>(view.size_bytes())}, where);
    }
    return packed_like(view, stage);
  }

  template <class T, int N>
  static void deliver(const View<T, N>& view, const View<T, N>& wire, Where where) {
    if (wire.data() == view.data()) return;
    const detail::HomeScope scope(residence_of(view));
    kiln::copy(view, wire, where);
    wait(where);
  }

  static void wait(Where where) { StreamRef::current().synchronize(where); }

  MPI_Comm native_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  bool is_cuda_aware_ = false;
  Array<std::byte> outgoing_, incoming_;  ///< Kept, since pinning memory is slow.
};

}  // namespace kiln::mpi
