/* A mock of libcuda and libcudart, whose GPU memory is the heap. It executes no CUDA code: every kernel
 * copies its first buffer to its second, one float a thread.
 * MOCK_CUDA_GPUS has a hex digit for each GPU, fastest first, with which its UUID is filled.
 * With 11 threads it overruns by one float, and with 13 it faults, which poisons the context.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_IMAGE = 200, ILLEGAL_ADDRESS = 700 };
static int sticky;
static char visible[16];

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ?: otherwise; }
static int by_bus(const void *a, const void *b) { return *(char *)a - *(char *)b; }

int cuInit(unsigned flags) {
  strcpy(visible, setting("MOCK_CUDA_GPUS", "1"));
  if (!strcmp(setting("CUDA_DEVICE_ORDER", ""), "PCI_BUS_ID")) qsort(visible, strlen(visible), 1, by_bus);
  const char *chosen = getenv("CUDA_VISIBLE_DEVICES"); /* one number or one UUID */
  if (chosen) visible[0] = strlen(chosen) > 4 ? chosen[4] : *chosen ? visible[atoi(chosen)] : 0, visible[1] = 0;
  return getenv("MOCK_CUDA_DEAD") || !*visible ? NO_DEVICE : 0;
}
int cuDeviceGetCount(int *count) { return !(*count = strlen(visible)); }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return !memset(uuid, 0x11 * (visible[device] - '0'), 16); }
int cuDeviceGetName(char *name, int size, int device) {
  return snprintf(name, size, "Mock GPU %c", visible[device]) < 0;
}
int cuDriverGetVersion(int *version) { return !(*version = atoi(setting("MOCK_CUDA_VERSION", "13990"))); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return !(*context = &sticky); }
int cuCtxSetCurrent(void *context) { return context == &sticky ? 0 : INVALID_VALUE; }
int cuCtxSynchronize(void) { return sticky; }
int cuMemAlloc_v2(void **memory, size_t size) { return sticky ? sticky : posix_memalign(memory, 256, size); }
int cuMemFree_v2(void *memory) { return free(memory), sticky; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { return memcpy(to, from, size), sticky; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return memcpy(to, from, size), sticky; }
int cuGetErrorName(int error, const char **name) {
  *name = error == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == NO_DEVICE     ? "CUDA_ERROR_NO_DEVICE"
                                   : "CUDA_ERROR_INVALID_VALUE";
  return 0;
}
int cuGetErrorString(int error, const char **text) { return cuGetErrorName(error, text); }
int cuModuleLoadData(void **module, const uint32_t *image) {
  *module = &sticky;
  return *image == 0xBA55ED50 ? sticky : INVALID_IMAGE; /* a fatbin's magic number */
}
int cuModuleUnload(void *module) { return 0; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return !(*function = module); }

int cuLaunchKernelEx(const unsigned *grid_and_block, void *function, float ***arguments, void **extra) {
  long threads = 1;
  for (int i = 0; i < 6; i++) threads *= grid_and_block[i];
  float *from = *arguments[0], *to = *arguments[1];
  if ((uintptr_t)from % 256 || (uintptr_t)to % 256) return INVALID_VALUE;
  if (threads == 13) sticky = ILLEGAL_ADDRESS;
  memcpy(to, from, sizeof(float) * (threads == 11 ? 12 : threads));
  return 0;
}

int cudaSetDevice(int device) { return 0; }
int cudaGetDevice(int *device) { return *device = 0; }
int cudaGetDeviceCount(int *count) { return !(*count = 1); }
int cudaGetLastError(void) { return sticky; }
int cudaPeekAtLastError(void) { return sticky; }
int cudaMalloc(void **memory, size_t size) { return cuMemAlloc_v2(memory, size); }
int cudaFree(void *memory) { return cuMemFree_v2(memory); }
const char *cudaGetErrorString(int error) { return "mock"; }
const char *cudaGetErrorName(int error) { return "mock"; }

/* TVM's runtime links to these, and the tests never reach them. */
#define UNUSED(name) int name(void) { abort(); }
UNUSED(cuFuncSetAttribute) UNUSED(cuTensorMapEncodeTiled) UNUSED(cudaDeviceGetAttribute)
UNUSED(cudaEventCreate) UNUSED(cudaEventDestroy) UNUSED(cudaEventElapsedTime) UNUSED(cudaEventRecord)
UNUSED(cudaEventSynchronize) UNUSED(cudaFreeHost) UNUSED(cudaGetDeviceProperties) UNUSED(cudaGraphDestroy)
UNUSED(cudaGraphExecDestroy) UNUSED(cudaGraphInstantiate) UNUSED(cudaGraphLaunch) UNUSED(cudaMallocHost)
UNUSED(cudaMemGetInfo) UNUSED(cudaMemcpyAsync) UNUSED(cudaMemcpyPeerAsync) UNUSED(cudaStreamBeginCapture)
UNUSED(cudaStreamCreate) UNUSED(cudaStreamCreateWithFlags) UNUSED(cudaStreamDestroy)
UNUSED(cudaStreamEndCapture) UNUSED(cudaStreamSynchronize) UNUSED(cudaStreamWaitEvent)
