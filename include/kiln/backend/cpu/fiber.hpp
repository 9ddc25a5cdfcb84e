// Stacks, and switching between them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <utility>
#include <vector>

#ifndef __x86_64__
#include <ucontext.h>
#endif

#include <kiln/core/error.hpp>

/// Marks a function that is on a fiber's stack when the fiber is left, perhaps for good. Its frame
/// would stay in AddressSanitizer's map and on ThreadSanitizer's stack of calls. With such frames
/// left out, a sanitizer sees a block as one call of a library, and needs no state for each fiber.
#if __has_attribute(disable_sanitizer_instrumentation)
#define KILN_UNSANITIZED \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "undefined")))
#else
#define KILN_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

namespace kiln::detail {

/// Whether the calling thread runs on an x86-64 shadow stack: the processor's own copy of each
/// return address, which `ret` must agree with.
inline bool has_shadow_stack() {
  void* pointer = nullptr;
#ifdef __x86_64__
  asm volatile("rdsspq %0" : "+r"(pointer));  // Without one, this does nothing.
#endif
  return pointer != nullptr;
}

/// The shadow stack of one fiber. `switch_stacks` reads the first two members.
class ShadowStack {
 public:
  /// `bytes` is a multiple of 8.
  explicit ShadowStack(std::size_t bytes) : bytes_(bytes) {
    constexpr long map_shadow_stack = 453, with_restore_token = 1;
    const long bottom = ::syscall(map_shadow_stack, 0L, bytes, with_restore_token);
    if (bottom == -1) {
      fail<OutOfMemory>({"the CPU device cannot map a shadow stack of ", bytes,
                         " bytes for each thread of a block. Launch smaller blocks"});
    }
    resume_at_ = top_ = reinterpret_cast<std::byte*>(bottom) + bytes;
  }
  ShadowStack(ShadowStack&& other) noexcept
      : resume_at_(other.resume_at_),
        top_(std::exchange(other.top_, nullptr)),
        bytes_(other.bytes_) {}
  ~ShadowStack() {
    if (top_ != nullptr) ::munmap(top_ - bytes_, bytes_);
  }

 private:
  std::byte* resume_at_;  ///< In this stack, or in the scheduler's while the fiber runs.
  std::byte* top_;
  std::size_t bytes_;
};

/// The stacks of one block's threads, in one mapping: a guard page for each would use up the
/// process's allowance of mappings. Pages cost memory only once they are touched.
class Stacks : Immovable {
 public:
  ~Stacks() { release(); }

  void reserve(std::size_t count, std::size_t bytes_each) {
    // The odd number of cache lines keeps the stacks' tops in different cache sets.
    spacing_ = (bytes_each / 4096 + 1) * 4096 + 5 * 64;
    if (has_shadow_stack()) reserve_shadows(count);
    if (count * spacing_ <= size_) return;
    release();
    void* memory = ::mmap(nullptr, count * spacing_, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) {
      fail<OutOfMemory>(
          {"the CPU device cannot map stacks of ", spacing_, " bytes for ", count, " threads"});
    }
    memory_ = static_cast<std::byte*>(memory);
    size_ = count * spacing_;
  }

  std::byte* bottom(std::size_t index) const { return memory_ + index * spacing_; }
  std::size_t bytes_each() const { return spacing_; }
  /// Null unless the calling thread uses shadow stacks.
  ShadowStack* shadow(std::size_t index) { return has_shadow_stack() ? &shadows_[index] : nullptr; }

 private:
  /// A call takes 8 bytes of the shadow stack, and at least 16 of the ordinary stack.
  void reserve_shadows(std::size_t count) {
    if (spacing_ / 2 > shadow_bytes_) {
      shadows_.clear();
      shadow_bytes_ = spacing_ / 2;
    }
    while (shadows_.size() < count) shadows_.emplace_back(shadow_bytes_);
  }

  void release() {
    if (size_ != 0) ::munmap(memory_, size_);
    size_ = 0;
  }

  std::byte* memory_ = nullptr;
  std::size_t size_ = 0;
  std::size_t spacing_ = 0;
  std::vector<ShadowStack> shadows_;
  std::size_t shadow_bytes_ = 0;
};

#ifdef __x86_64__

/// Resumes the stack `load`, or calls `start(argument)` on it if that is given. It is sixty times
/// as fast as `swapcontext`, which also saves the signal mask. The other attributes keep the
/// program's own flags from adding code to it.
__attribute__((naked, noinline, no_instrument_function, no_profile_instrument_function,
               no_stack_protector)) KILN_UNSANITIZED inline void
switch_stacks(void** /*save*/, void* /*load*/, ShadowStack* /*shadow*/, void (* /*start*/)(void*),
              void* /*argument*/) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      // Trades shadow stacks. Each that is left has a restore token below its pointer.
      "test %rdx, %rdx; jz 1f\n"
      "mov (%rdx), %rax; rdsspq %rsi; mov %rsi, (%rdx); rstorssp -8(%rax); saveprevssp\n"
      "1: test %rcx, %rcx; jnz 2f\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
      // Before a start, drops the return addresses that the stack's last fiber left.
      "2: test %rdx, %rdx; jz 4f; mov $1, %esi\n"
      "3: cmp 8(%rdx), %rax; jae 4f; incsspq %rsi; add $8, %rax; jmp 3b\n"
      "4: mov %r8, %rdi; jmp *%rcx");
}

/// A suspended computation. Each switch is between a prepared one and the scheduler's.
class Context {
 public:
  /// The next switch to this context calls `start(argument)`, which must never return.
  void prepare(Stacks& stacks, std::size_t index, void (*start)(void*), void* argument) {
    void** top = reinterpret_cast<void**>(stacks.bottom(index) + stacks.bytes_each());
    top[-1] = nullptr;  // Where `start` would return to, which ends a debugger's backtrace.
    stack_pointer_ = top - 1;
    shadow_ = stacks.shadow(index);
    start_ = start;
    argument_ = argument;
  }

  KILN_UNSANITIZED void switch_to(Context& next) {
    start_ = nullptr;
    switch_stacks(&stack_pointer_, next.stack_pointer_, shadow_ != nullptr ? shadow_ : next.shadow_,
                  next.start_, next.argument_);
  }

 private:
  void* stack_pointer_ = nullptr;
  ShadowStack* shadow_ = nullptr;
  void (*start_)(void*) = nullptr;
  void* argument_ = nullptr;
};

#else

class Context {
 public:
  void prepare(Stacks& stacks, std::size_t index, void (*start)(void*), void* argument) {
    ::getcontext(&context_);
    context_.uc_stack = {
        .ss_sp = stacks.bottom(index), .ss_flags = 0, .ss_size = stacks.bytes_each()};
    ::makecontext(&context_, reinterpret_cast<void (*)()>(start), 1, argument);
  }

  KILN_UNSANITIZED void switch_to(Context& next) { ::swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_{};
};

#endif

}  // namespace kiln::detail
