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
/// With no GPU, or if `KILN_DEVICE` names one, the current device stays. All ranks must call it.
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
  /// Whether MPI takes a GPU's memory. If unset, kiln asks Open MPI or MPICH, and assumes that
  /// other libraries do not.
  std::optional<bool> cuda_aware{};
};

/// Passes arrays of any layout between ranks. Each call waits for the current stream, and has
/// finished when it returns. One thread at a time may use it.
class Communicator : public detail::Ranks {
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
  ~Communicator() {
    if (detail::is_mpi_running()) MPI_Comm_free(&native_);
  }

  MPI_Comm native() const { return native_; }
  bool is_cuda_aware() const { return is_cuda_aware_; }

  /// Combines the ranks' arrays element by element, and gives each rank the result.
  template <detail::DeviceArray To, detail::DeviceArray From>
  void all_reduce(To&& to, const From& from, MPI_Op op = MPI_SUM, Where where = Where::current()) {
    using T = element_t<To>;
    static_assert(detail::MpiNumber<T>,
                  "kiln: MPI reduces only bool, integers of up to 64 bits, float, double and "
                  "complex numbers. Convert the array, or view it as numbers with as<U>");
    const detail::MpiView result = detail::destination(to, where);
    const detail::AnyView wire = buffer_for(result, incoming_, where);
    copy_views(wire, detail::reduction_input<To>(from), where);
    wait(where);
    detail::check_mpi(MPI_Allreduce(MPI_IN_PLACE, wire.data(), result.count(where), result.datatype,
                                    detail::mpi_operation<T>(op), native_),
                      "MPI_Allreduce", where);
    deliver(result, wire, where);
  }

  /// Reduces in place.
  template <detail::DeviceArray X>
  void all_reduce(X&& array, MPI_Op op = MPI_SUM, Where where = Where::current()) {
    all_reduce(array, array, op, where);
  }

  /// Gives every rank the elements that `root` has.
  template <detail::DeviceArray X>
  void broadcast(X&& array, int root, Where where = Where::current()) {
    const bool is_root = checked_rank(root, where) == rank_;
    const detail::MpiView view = detail::destination(array, where);
    const detail::AnyView wire = buffer_for(view, incoming_, where);
    if (is_root) copy_views(wire, view, where);
    wait(where);
    detail::check_mpi(MPI_Bcast(wire.data(), view.count(where), view.datatype, root, native_),
                      "MPI_Bcast", where);
    if (!is_root) deliver(view, wire, where);
  }

  /// It may wait until `to` receives. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void send(const X& array, std::optional<int> to, int tag = 0, Where where = Where::current()) {
    exchange(view_of(array), to, {}, std::nullopt, tag, where);
  }

  /// The message must have the array's size. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void receive(X&& array, std::optional<int> from, int tag = 0, Where where = Where::current()) {
    exchange({}, std::nullopt, detail::destination(array, where), from, tag, where);
  }

  /// Both at once, so that a ring of ranks cannot deadlock. The arrays may overlap.
  template <detail::DeviceArray Out, detail::DeviceArray In>
  void send_receive(const Out& outgoing, std::optional<int> to, In&& incoming,
                    std::optional<int> from, int tag = 0, Where where = Where::current()) {
    exchange(view_of(outgoing), to, detail::destination(incoming, where), from, tag, where);
  }

 private:
  void exchange(const detail::MpiView& out, std::optional<int> to, const detail::MpiView& in,
                std::optional<int> from, int tag, Where where) {
    using namespace detail;
    const int target = peer(to, where);
    const int source = from == MPI_ANY_SOURCE ? *from : peer(from, where);
    const bool sends = target != MPI_PROC_NULL;
    const bool receives = source != MPI_PROC_NULL;
    if (!sends && !receives) return;
    const bool overlaps = out.ref().bytes().meets(in.ref().bytes());
    const detail::AnyView sent =
        sends ? buffer_for(out, outgoing_, where, overlaps) : detail::AnyView();
    const detail::AnyView received =
        receives ? buffer_for(in, incoming_, where) : detail::AnyView();
    if (sends) copy_views(sent, out, where);
    wait(where);

    MPI_Status message{};
    const int status =
        MPI_Sendrecv(sent.data(), sends ? out.count(where) : 0, out.datatype, target,
                     sends ? tag : 0, received.data(), receives ? in.count(where) : 0, in.datatype,
                     source, tag, native_, &message);
    if (!receives) return check_mpi(status, "sending", where);
    check_received(status, message, in.datatype, in.size_bytes(), where);
    deliver(in, received, where);
  }

  int peer(std::optional<int> rank, Where where) const {
    const int given = rank.value_or(MPI_PROC_NULL);
    return given == MPI_PROC_NULL ? given : checked_rank(given, where);
  }

  /// The view itself if MPI can take it, and otherwise a contiguous staging area in `stage`.
  detail::AnyView buffer_for(const detail::MpiView& view, Array<std::byte>& stage, Where where,
                             bool must_stage = false) const {
    using namespace detail;
    refuse_while_tracing("this passes an array between ranks", where);
    require_mpi(where);
    if (view.count(where) == 0) return view;
    require_alive(view.provenance, where);
    if (!must_stage && is_row_major(view.layout()) && mpi_can_use(view, is_cuda_aware_)) {
      order_for(view.provenance, Use::write);
      return view;
    }
    if (stage.size_bytes() < view.size_bytes()) {
      stage = {};
      stage = make_array<std::byte, 1>(is_cuda_aware_ ? Memory::shareable : Memory::pinned,
                                       {static_cast<Index>(view.size_bytes())}, where);
    }
    return row_major_view(stage.data(), view.extents(), view.element_size(),
                          provenance_of(view_of(stage)));
  }

  /// Copies what has arrived out of the staging area, if one was used.
  static void deliver(const detail::AnyView& view, const detail::AnyView& wire, Where where) {
    if (wire.data() == view.data()) return;
    const detail::HomeScope scope(view.provenance);
    copy_views(view, wire, where);
    wait(where);
  }

  static void wait(Where where) { StreamRef::current().synchronize(where); }

  MPI_Comm native_ = MPI_COMM_NULL;
  bool is_cuda_aware_ = false;
  Array<std::byte> outgoing_, incoming_;  ///< Kept, since pinning memory is slow.
};

}  // namespace kiln::mpi
