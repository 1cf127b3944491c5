#include "system/scheduling.h"

#include <dirent.h>

#include <cstdio>
#include <memory>
#include <string>

namespace blasoff {

SchedulingTimes scheduling_times() {
  SchedulingTimes times;
  const std::string folder = "/proc/self/task/";
  const std::unique_ptr<DIR, int (*)(DIR*)> threads(opendir(folder.c_str()), closedir);
  if (!threads) return times;
  while (const dirent* thread = readdir(threads.get())) {
    if (thread->d_name[0] == '.') continue;
    const std::string path = folder + thread->d_name + "/schedstat";
    const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"), fclose);
    double running_nanoseconds = 0;
    double waiting_nanoseconds = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes plain integers
    if (!file || fscanf(file.get(), "%lf %lf", &running_nanoseconds, &waiting_nanoseconds) != 2) continue;
    times.running_seconds += running_nanoseconds / 1e9;
    times.waiting_seconds += waiting_nanoseconds / 1e9;
  }
  return times;
}

}  // namespace blasoff
