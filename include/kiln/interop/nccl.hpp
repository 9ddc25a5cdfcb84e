// Arrays between GPUs, through NCCL and on kiln's streams. It needs NCCL 2.13 or later.
#pragma once

#if !__has_include(<nccl.h>)
#error "kiln: <kiln/interop/nccl.hpp> needs nccl.h. Install libnccl-dev, or add its folder"
#endif
#include <nccl.h>

#include <exception>
#include <optional>

#include <kiln/core/numbers/half.hpp>
#include <kiln/kiln.hpp>
#include <kiln/ranks/messages.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/memory/usable.hpp>
#include <kiln/runtime/stream/submission.hpp>

namespace kiln::mpi {
class Communicator;
}  // namespace kiln::mpi

namespace kiln::detail {

inline void check_nccl(ncclResult_t status, const char* call, SourceLocation where) {
  if (status == ncclSuccess) return;
  const std::string_view reason = ncclGetLastError(nullptr);
  const bool is_shared = reason.find("Duplicate GPU") != std::string_view::npos;
  fail<DeviceError>(
      where, {call, " failed: ", ncclGetErrorString(status), reason.empty() ? "" : ". ", reason,
              is_shared ? ". Give each rank a GPU of its own, or use mpi::Communicator" : ""});
}

template <class T>
constexpr ncclDataType_t nccl_type() {
  if constexpr (std::is_same_v<T, Half>) {
    return ncclFloat16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return ncclBfloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? ncclFloat32 : ncclFloat64;
  } else {
    static_assert(Integer<T> && sizeof(T) != 2,
                  "kiln: NCCL reduces only floating-point numbers, and integers of 8, 32 or 64 "
                  "bits. Convert the array, or view it as such numbers with as<U>");
    if (sizeof(T) == 1) return std::is_signed_v<T> ? ncclInt8 : ncclUint8;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? ncclInt32 : ncclUint32;
    return std::is_signed_v<T> ? ncclInt64 : ncclUint64;
  }
}

}  // namespace kiln::detail

namespace kiln::nccl {

/// Passes arrays of any layout between GPUs. Each call queues its work on the current stream, which
/// must be of the GPU that was current when this was made. One thread at a time may use it.
class Communicator : public detail::Ranks {
  using Where = detail::SourceLocation;

 public:
  /// Joins `size` ranks. One of them gets `id` from `ncclGetUniqueId`, and gives it to the others.
  Communicator(const ncclUniqueId& id, int rank, int size, Where where = Where::current())
      : Communicator(where) {
    join(id, rank, size, where);
  }

  /// Joins the ranks of `group`, all of which must call it.
  template <std::same_as<mpi::Communicator> Group>
  explicit Communicator(Group& group, Where where = Where::current()) : Communicator(where) {
    ncclUniqueId id{};
    if (group.rank() == 0) detail::check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId", where);
    group.broadcast(view_of(reinterpret_cast<std::uint8_t*>(&id), {sizeof id}), 0, where);
    join(id, group.rank(), group.size(), where);
  }

  /// Waits for its work, unless an exception is in flight: then the other ranks may never come.
  ~Communicator() {
    if (native_ == nullptr) return;
    detail::release_quietly([&] {
      const detail::ContextScope scope = enter();
      if (std::uncaught_exceptions() > 0) return void(ncclCommAbort(native_));
      device_.synchronize();
      ncclCommDestroy(native_);
    });
  }

  ncclComm_t native() const { return native_; }

  /// Combines the ranks' arrays element by element, and gives each rank the result.
  template <detail::DeviceArray To, detail::DeviceArray From>
  void all_reduce(To&& to, const From& from, ncclRedOp_t op = ncclSum,
                  Where where = Where::current()) {
    using namespace detail;
    const detail::AnyView result = destination(to, where), given = reduction_input<To>(from);
    AnyArray stage;
    const detail::AnyView wire = buffer_for(result, stage, where);
    const bool is_direct = std::ranges::equal(given.extents(), result.extents()) &&
                           can_use(given) && !given.ref().bytes().meets(wire.ref().bytes());
    if (!is_direct) copy_views(wire, given, where);
    const detail::AnyView& sent = is_direct ? given : wire;
    queue("ncclAllReduce", wire.provenance, sent.provenance, where, [&](cudaStream_t stream) {
      return ncclAllReduce(sent.data(), wire.data(), static_cast<std::size_t>(wire.size()),
                           nccl_type<element_t<To>>(), op, native_, stream);
    });
    copy_views(result, wire, where);
  }

  /// Reduces in place.
  template <detail::DeviceArray X>
  void all_reduce(X&& array, ncclRedOp_t op = ncclSum, Where where = Where::current()) {
    all_reduce(array, array, op, where);
  }

  /// Gives every rank the elements that `root` has.
  template <detail::DeviceArray X>
  void broadcast(X&& array, int root, Where where = Where::current()) {
    const bool is_root = checked_rank(root, where) == rank_;
    const detail::AnyView view = detail::destination(array, where);
    detail::AnyArray stage;
    const detail::AnyView wire = buffer_for(view, stage, where);
    if (is_root) copy_views(wire, view, where);
    queue("ncclBroadcast", wire.provenance, {}, where, [&](cudaStream_t stream) {
      return ncclBroadcast(wire.data(), wire.data(), wire.size_bytes(), ncclUint8, root, native_,
                           stream);
    });
    if (!is_root) copy_views(view, wire, where);
  }

  /// The stream may wait until `to` receives. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void send(const X& array, std::optional<int> to, Where where = Where::current()) {
    exchange(view_of(array), to, View<std::byte>(), std::nullopt, where);
  }

  /// The message must have the array's size. With no rank, it does nothing.
  template <detail::DeviceArray X>
  void receive(X&& array, std::optional<int> from, Where where = Where::current()) {
    exchange(View<std::byte>(), std::nullopt, detail::destination(array, where), from, where);
  }

  /// Both at once, so that a ring of ranks cannot deadlock. The arrays may overlap.
  template <detail::DeviceArray Out, detail::DeviceArray In>
  void send_receive(const Out& outgoing, std::optional<int> to, In&& incoming,
                    std::optional<int> from, Where where = Where::current()) {
    exchange(view_of(outgoing), to, detail::destination(incoming, where), from, where);
  }

 private:
  explicit Communicator(Where where) { detail::require_gpu(device_.backend.info(), "NCCL", where); }

  detail::ContextScope enter() const { return detail::CudaBackend::of(device_.backend)->enter(); }

  void join(const ncclUniqueId& id, int rank, int size, Where where) {
    size_ = size;
    rank_ = checked_rank(rank, where);
    const detail::ContextScope scope = enter();
    ncclComm_t joined = nullptr;
    detail::check_nccl(ncclCommInitRank(&joined, size, id, rank), "ncclCommInitRank", where);
    native_ = joined;
    // NCCL lets a rank reach the arrays of another rank of its process directly. All such ranks
    // have opened their devices by now.
    detail::CudaBackend& own = *detail::CudaBackend::of(device_.backend);
    detail::devices().for_each([&](detail::DeviceState& other) {
      const detail::CudaBackend* const peer = detail::CudaBackend::of(other.backend);
      if (size > 1 && peer != nullptr && peer != &own)
        own.memory().open_to(*peer, peer->info().ordinal);
    });
  }

  void exchange(const detail::AnyView& out, std::optional<int> to, const detail::AnyView& in,
                std::optional<int> from, Where where) {
    using namespace detail;
    if (to) checked_rank(*to, where);
    if (from) checked_rank(*from, where);
    if (!to && !from) return;
    if ((to == rank_) != (from == rank_) || (to == rank_ && out.size_bytes() != in.size_bytes())) {
      fail<Error>(where, {"a message from rank ", rank_,
                          " to itself needs both ends in one send_receive, with equal sizes"});
    }
    AnyArray outgoing, incoming;
    const bool overlaps = out.ref().bytes().meets(in.ref().bytes());
    const detail::AnyView sent =
        to ? buffer_for(out, outgoing, where, overlaps) : detail::AnyView();
    const detail::AnyView received = from ? buffer_for(in, incoming, where) : detail::AnyView();
    if (to) copy_views(sent, out, where);
    queue("sending or receiving", received.provenance, sent.provenance, where,
          [&](cudaStream_t stream) {
            ncclGroupStart();  // The group's end reports the errors of the calls in it.
            if (to) ncclSend(sent.data(), sent.size_bytes(), ncclUint8, *to, native_, stream);
            if (from)
              ncclRecv(received.data(), received.size_bytes(), ncclUint8, *from, native_, stream);
            return ncclGroupEnd();
          });
    if (from) copy_views(in, received, where);
  }

  /// Whether NCCL can take the view as it is.
  bool can_use(const detail::AnyView& view) const {
    const detail::Provenance& memory = view.provenance;
    return is_row_major(view.layout()) && memory.space == detail::MemorySpace::device &&
           &memory.home->device == &device_ && detail::is_alive(memory);
  }

  /// The view itself if NCCL can take it, and otherwise `stage`, as a new array of its shape.
  detail::AnyView buffer_for(const detail::AnyView& view, detail::AnyArray& stage, Where where,
                             bool must_stage = false) const {
    using namespace detail;
    refuse_while_tracing("this passes an array between ranks", where);
    if (&current_device() != &device_) {
      fail<DeviceError>(where, {"this communicator is for ", label_of(device_), ", but ",
                                label_of(current_device()), " is current. Use a DeviceScope"});
    }
    if (view.size() == 0 || (!must_stage && can_use(view))) return view;
    return stage = AnyArray(view.extents(), view.element_size(), where);
  }

  void queue(const char* what, const detail::Provenance& written, const detail::Provenance& read,
             Where where, detail::Callback<ncclResult_t(cudaStream_t)> call) {
    using namespace detail;
    const std::array<MemoryUse, 2> uses{{{&written, Use::write}, {&read, Use::read}}};
    Submission(current_stream()).run({.arrays = uses}, [&](NativeStream native) {
      const ContextScope scope = enter();
      check_nccl(call(PrimaryContext::handle(native)), what, where);
    });
  }

  detail::DeviceState& device_ = detail::current_device();
  ncclComm_t native_ = nullptr;
};

}  // namespace kiln::nccl
