// Stands in for NVIDIA's libnvidia-ml.so.1, with one card at 0000:03:00.0 that has no meter for its
// power limit. Loading it creates the file `nvml.loaded`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, GRAPHICS_CLOCK = 0 };
enum { IDLE = 0x1, SOFTWARE_POWER_CAP = 0x4 };
typedef void *Device;
typedef unsigned long long u64;
enum { USED = 4 };  // The answer about memory is five words, of which the first is its version.

__attribute__((constructor)) static void leave_a_mark(void) { fclose(fopen("nvml.loaded", "w")); }

static volatile int is_starting;
__attribute__((destructor)) static void forbid_an_exit_under_way(void) { if (is_starting) abort(); }

int nvmlInit_v2(void) {
  is_starting = 1;
  usleep(getenv("NVML_IS_SLOW") ? 700000 : 0);
  is_starting = 0;
  return SUCCESS;
}

int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int status) { return status == NOT_SUPPORTED ? "Not Supported" : "Not Found"; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, Device *device) {
  *device = (Device)1;
  return strcmp(address, "0000:03:00.0") ? NOT_FOUND : SUCCESS;
}

int nvmlDeviceGetUtilizationRates(Device device, unsigned percent[2]) { percent[0] = 97, percent[1] = 12; return SUCCESS; }
int nvmlDeviceGetClockInfo(Device device, int clock, unsigned *mhz) { *mhz = clock == GRAPHICS_CLOCK ? 1980 : 2619; return SUCCESS; }
int nvmlDeviceGetPowerUsage(Device device, unsigned *milliwatts) { *milliwatts = 312500; return SUCCESS; }
int nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned *milliwatts) { return NOT_SUPPORTED; }
int nvmlDeviceGetTemperature(Device device, int sensor, unsigned *celsius) { *celsius = 71; return SUCCESS; }
int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, u64 *reasons) { *reasons = IDLE | SOFTWARE_POWER_CAP; return SUCCESS; }
int nvmlDeviceGetMemoryInfo_v2(Device device, u64 *memory) { memory[USED] = 3ull << 30; return SUCCESS; }
