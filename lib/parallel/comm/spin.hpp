#pragma once

namespace dist {

// Polls `ready` up to `tries` times without leaving the core; says whether it came true.
template <class Ready>
bool spin_until(const Ready& ready, int tries) {
  for (int i = 0; i < tries; ++i) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return ready();
}

}  // namespace dist
