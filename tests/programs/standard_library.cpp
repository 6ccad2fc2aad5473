// Threads, locks and exceptions as C++ programs use them.
#include <weft.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <thread>

namespace cache {
std::mutex lock;
std::condition_variable changed;
bool full;

__attribute__((noinline)) void fill(int entries) {
    WEFT_SCOPE("fill");
    std::lock_guard<std::mutex> guard(lock); // fill locks here
    WEFT_NOTE("%d entries, %.1f%% %s", entries, 99.5F, "used");
    full = true;
    changed.notify_one();
}

__attribute__((noinline)) void fail() {
    WEFT_SCOPE("fail");
    WEFT_BEGIN("never ended");
    throw std::runtime_error("planted");
}
} // namespace cache

int main() {
    std::unique_lock<std::mutex> guard(cache::lock);
    std::thread filler(cache::fill, 3);
    cache::changed.wait(guard, [] { return cache::full; }); // main waits here
    guard.unlock();
    filler.join(); // main joins here

    try {
        cache::fail();
    } catch (const std::runtime_error &error) {
        std::puts(error.what());
    }
    WEFT_SCOPE("after");
    return 0;
}
