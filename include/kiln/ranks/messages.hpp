// What the headers for MPI and for NCCL share.
#pragma once

#include <kiln/array/copy.hpp>
#include <kiln/runtime/memory/memory.hpp>

namespace kiln::detail {

/// This process's place among the ranks of a communicator.
class Ranks : Immovable {
 public:
  int rank() const { return rank_; }
  int size() const { return size_; }

 protected:
  int checked_rank(int rank, SourceLocation where) const {
    if (rank < 0 || rank >= size_)
      fail<Error>(where, {"there is no rank ", rank, ". This communicator's are 0 to ", size_ - 1});
    return rank;
  }

  int rank_ = 0;
  int size_ = 0;
};

/// The input of a reduction whose output is a `To`.
template <class To, class From>
AnyView reduction_input(const From& from) {
  static_assert(std::is_same_v<element_t<To>, element_t<From>> && Plain<To>::rank == From::rank,
                "kiln: all_reduce needs one element type and one rank on both sides");
  return view_of(from);
}

}  // namespace kiln::detail
