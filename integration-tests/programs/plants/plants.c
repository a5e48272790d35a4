// Three ways to lose half a second, each in a function of its own under `update_world`.
// It compiles as C, and as C++ with those functions in the namespace `engine`.
#include <pthread.h>
#include <time.h>

#define NEVER_INLINED __attribute__((noinline))
#define PLANT_NS 500000000L

#ifdef __cplusplus
namespace engine {
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_locked;
static volatile long sink;

static inline __attribute__((always_inline)) void burn(void) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (int i = 0; i < 100000; i++) sink = sink + i;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < PLANT_NS);
}

NEVER_INLINED void solve_physics(void) { burn(); }

NEVER_INLINED void load_level(void) {
  struct timespec time = {0, PLANT_NS};
  while (nanosleep(&time, &time)) {}
}

NEVER_INLINED void *bake_lights(void *unused) {
  pthread_mutex_lock(&lock);
  pthread_barrier_wait(&is_locked);
  burn();
  pthread_mutex_unlock(&lock);
  return unused;
}

NEVER_INLINED void take_scene(void) {
  pthread_t baker;
  pthread_barrier_init(&is_locked, 0, 2);
  pthread_create(&baker, 0, bake_lights, 0);
  pthread_setname_np(baker, "baker");
  pthread_barrier_wait(&is_locked);
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  pthread_join(baker, 0);
}

NEVER_INLINED void update_world(int plant) {
  if (plant == 0) solve_physics();
  if (plant == 1) load_level();
  if (plant == 2) take_scene();
  sink = 0;
}

#ifdef __cplusplus
}
using engine::sink;
using engine::update_world;
extern "C"
#endif
void plant(int plant) {
  update_world(plant);
  sink = 0;
}
