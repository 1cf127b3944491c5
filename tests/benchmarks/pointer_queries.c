// What the driver takes to say where a call's three operands are. blasoff cannot add less than that, once the
// program has started CUDA.
#include <dlfcn.h>
#include <time.h>

typedef int Init(unsigned);
typedef int Query(unsigned count, const int* attributes, void** values, const void* pointer);

double nanoseconds_of_queries(const char* path) {
  enum { rounds = 1000000 };
  void* driver = dlopen(path, RTLD_NOW);
  Init* init = NULL;
  Query* query = NULL;
  *(void**)&init = dlsym(driver, "cuInit");
  *(void**)&query = dlsym(driver, "cuPointerGetAttributes");
  init(0);
  enum { memory_type = 2, is_managed = 8 };
  const int attributes[] = {memory_type, is_managed};
  unsigned answers[] = {0, 0};
  void* values[] = {&answers[0], &answers[1]};
  const clock_t start = clock();
  for (int i = 0; i < 3 * rounds; ++i) query(2, attributes, values, answers);
  return 1e9 * (double)(clock() - start) / CLOCKS_PER_SEC / rounds;
}
