/* A vector of workers. "awaited" waits for each job at once, "paced" sleeps between them, and "lost" wakes
 * nobody. */
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {
std::mutex lock;
std::condition_variable job_came;
std::condition_variable job_done;
int jobs;
int done;
bool is_over;

void serve() {
    for (std::unique_lock<std::mutex> hold(lock);; done++, job_done.notify_one()) {
        job_came.wait(hold, [] { return is_over || jobs > 0; });
        if (is_over)
            return;
        jobs--;
        hold.unlock();
        for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 500; std::clock() < end;) {
        }
        hold.lock();
    }
}
} // namespace

int main(int argc, char **argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    std::vector<std::thread> workers;
    while (workers.size() < 8)
        workers.emplace_back([] { serve(); });
    usleep(20000);
    if (mode == "lost")
        ualarm(200000, 0);
    for (int i = 0; i < 50; i++) {
        std::unique_lock<std::mutex> hold(lock);
        jobs++;
        if (mode != "lost")
            job_came.notify_one();
        if (mode != "paced")
            job_done.wait(hold, [i] { return done > i; });
        hold.unlock();
        if (mode == "paced")
            usleep(4000);
    }
    {
        const std::lock_guard<std::mutex> hold(lock);
        is_over = true;
    }
    job_came.notify_all();
    for (std::thread &worker : workers)
        worker.join();
}
