// Stacks, and switching between them.
#pragma once

#include <sys/mman.h>

#include <cstddef>

#ifndef __x86_64__
#include <ucontext.h>
#endif

#include <kiln/core/error.hpp>

/// Marks a function that is on a fiber's stack when the fiber is left, perhaps for good. Its frame
/// would stay in AddressSanitizer's map and on ThreadSanitizer's stack of calls. Without it, a
/// sanitizer sees a block as one call of a library, and needs no state for each fiber.
#if __has_attribute(disable_sanitizer_instrumentation)
#define KILN_UNSANITIZED \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "undefined")))
#else
#define KILN_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

namespace kiln::detail {

/// The stacks of one block's threads, in one mapping: a guard page for each would use up the
/// process's allowance of mappings. Pages cost memory only once they are touched.
class Stacks {
 public:
  Stacks() = default;
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks() { release(); }

  void reserve(std::size_t count, std::size_t bytes_each) {
    // The odd number of cache lines keeps the stacks' tops in different cache sets.
    spacing_ = (bytes_each / 4096 + 1) * 4096 + 5 * 64;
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

 private:
  void release() {
    if (size_ != 0) ::munmap(memory_, size_);
    size_ = 0;
  }

  std::byte* memory_ = nullptr;
  std::size_t size_ = 0;
  std::size_t spacing_ = 0;
};

#ifdef __x86_64__

/// Sixty times as fast as `swapcontext`, which also saves the signal mask. The other attributes
/// keep the program's own flags from adding code to it.
__attribute__((naked, noinline, no_instrument_function, no_profile_instrument_function,
               no_stack_protector)) KILN_UNSANITIZED inline void
switch_stacks(void** /*save*/, void* /*load*/, void* /*argument*/) {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
      "mov %rdx, %rdi; ret");
}

/// A suspended computation.
class Context {
 public:
  /// The next switch to this context calls `start(argument)`, which must never return.
  void prepare(std::byte* bottom, std::size_t bytes, void (*start)(void*), void* argument) {
    constexpr int saved_registers = 6;
    void** top = reinterpret_cast<void**>(bottom + bytes);
    top[-1] = nullptr;  // Where `start` would return to, which ends a debugger's backtrace.
    top[-2] = reinterpret_cast<void*>(start);
    stack_pointer_ = top - 2 - saved_registers;
    argument_ = argument;
  }

  KILN_UNSANITIZED void switch_to(Context& next) {
    switch_stacks(&stack_pointer_, next.stack_pointer_, next.argument_);
  }

 private:
  void* stack_pointer_ = nullptr;
  void* argument_ = nullptr;
};

#else

class Context {
 public:
  void prepare(std::byte* bottom, std::size_t bytes, void (*start)(void*), void* argument) {
    ::getcontext(&context_);
    context_.uc_stack = {.ss_sp = bottom, .ss_flags = 0, .ss_size = bytes};
    ::makecontext(&context_, reinterpret_cast<void (*)()>(start), 1, argument);
  }

  KILN_UNSANITIZED void switch_to(Context& next) { ::swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_{};
};

#endif

}  // namespace kiln::detail
