#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace dist {

// Corrections fade into float32's subnormal range, where an x86 operation can take a hundred
// cycles. While this lives, they become 0 instead.
class FlushToZero {
#ifdef __SSE__
 public:
  FlushToZero() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  ~FlushToZero() { _MM_SET_FLUSH_ZERO_MODE(before_); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;

 private:
  unsigned before_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

}  // namespace dist
