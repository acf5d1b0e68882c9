// Times PyTorch's own CUDA caching allocator, as time_allocator.rs times the model, and prints the same figures.
// Each line of input is a slot, and the bytes to allocate into it or else 0 to free it.

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/PeerToPeerAccess.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <utility>
#include <vector>

// Python's `torch.cuda` would set this hook.
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*)(DeviceIndex));
}

namespace allocator = c10::cuda::CUDACachingAllocator;
using Clock = std::chrono::steady_clock;

constexpr int ROUNDS = 15;

int main() {
  std::vector<std::pair<size_t, size_t>> events;
  for (size_t slot, bytes; std::cin >> slot >> bytes;) events.emplace_back(slot, bytes);

  allocator::init(1);
  c10::cuda::detail::init_p2p_access_cache(1);
  c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });

  double best = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    std::vector<void*> held(events.size());
    auto start = Clock::now();
    for (auto [slot, bytes] : events) {
      if (held[slot]) {
        allocator::raw_delete(std::exchange(held[slot], nullptr));
      } else {
        held[slot] = allocator::raw_alloc_with_stream(bytes, nullptr);
      }
    }
    best = std::min(best, std::chrono::duration<double, std::nano>(Clock::now() - start).count());
    for (void* block : held) allocator::raw_delete(block);
    allocator::emptyCache();
  }
  auto stats = allocator::getDeviceStats(0);
  std::cout << "peak_allocated " << stats.allocated_bytes[0].peak << " peak_reserved " << stats.reserved_bytes[0].peak
            << " events " << events.size() << " ns_per_event " << best / events.size() << "\n";
}
