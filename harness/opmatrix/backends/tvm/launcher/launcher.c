/* Runs one kernel on the shared buffers, once for each byte that arrives on a socket.
 *
 *   launcher                       prints the CPU's feature bits, as hexadecimal words
 *   launcher SOCKET NOTES MEMORY SIZE LIBRARY ENTRY TENSOR...
 *
 * SOCKET, NOTES and MEMORY are descriptors. A TENSOR is "start guard code bits extent...", with
 * offsets into MEMORY. Loading and each launch are answered with an error's text, or none, and a NUL.
 * A signal ends the launcher with the status 128 + its number.
 *
 * Stored bundles hold a launcher, so this protocol belongs to the bundle format.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The layouts of DLPack and TVM-FFI, which are stable. Their headers aren't on every machine. */
typedef struct {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} Tensor;
typedef struct { int32_t type, padding; void *value; } Any;
typedef struct { void *barrier; int32_t tasks; } Team;
typedef int (*Entry)(void *, const Any *, int32_t, Any *);
typedef int (*Loop)(int, Team *, void *);
enum { CPU = 1, TENSOR_POINTER = 7, ALIGNMENT = 64, FIRST_TENSOR = 7 };

static char error[4096];
static int notes = STDERR_FILENO;

static void add_to_error(const char *text) { strncat(error, text, sizeof error - strlen(error) - 1); }

void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count) {
  snprintf(error, sizeof error, "%s: ", kind);
  for (int i = 0; i < count; i++) add_to_error(parts[i] ? parts[i] : "");
}

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message) {
  TVMFFIErrorSetRaisedFromCStrParts(kind, &message, 1);
}

static void *allocate(int device_type, int device_id, uint64_t bytes, int code, int bits) {
  void *memory;
  return posix_memalign(&memory, ALIGNMENT, bytes + 1) ? NULL : memory;
}

static int release(int device_type, int device_id, void *memory) {
  free(memory);
  return 0;
}

/* QEMU uses the host's fast floating point only once the inexact flag is set, which exact inputs never do.
 * The flag changes no result. */
static void raise_inexact(void) {
  volatile float third = 1;
  third /= 3;
}

typedef struct { Loop loop; Team *team; void *data; int index, status; pthread_t thread; } Task;

static void *work(void *argument) {
  Task *task = argument;
  raise_inexact();
  task->status = task->loop(task->index, task->team, task->data);
  return NULL;
}

static int in_parallel(Loop loop, void *data, int count) {
  const char *threads = getenv("TVM_NUM_THREADS");
  if (count < 1) count = threads && atoi(threads) > 0 ? atoi(threads) : 1;
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, count);
  Team team = {&barrier, count};
  Task tasks[count];
  for (int i = 0; i < count; i++) {
    tasks[i] = (Task){loop, &team, data, i};
    if (i && pthread_create(&tasks[i].thread, NULL, work, &tasks[i])) abort();
  }
  work(&tasks[0]);
  int status = tasks[0].status;
  for (int i = 1; i < count; i++) {
    pthread_join(tasks[i].thread, NULL);
    status |= tasks[i].status;
  }
  pthread_barrier_destroy(&barrier);
  return status;
}

static int meet(int index, Team *team) {
  pthread_barrier_wait(team->barrier);
  return 0;
}

/* A kernel calls its runtime through pointers, and has only those that it uses. */
static void supply(void *library, const char *name, void *function) {
  void **pointer = dlsym(library, name);
  if (pointer) *pointer = function;
}

static void print_feature_words(int file) {
#ifdef __x86_64__
  static const unsigned leaves[][2] = {{1, 0}, {7, 0}, {7, 1}, {0x80000001, 0}};
  for (int i = 0; i < 4; i++) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(leaves[i][0], leaves[i][1], &a, &b, &c, &d);
    dprintf(file, " %x %x %x %x", a, b, c, d);
  }
#else
  dprintf(file, " %lx %lx", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#endif
  dprintf(file, "\n");
}

/* Leaves the same notes as a Python worker does (process/notes.py). */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) /* QEMU 7.2 enters a handler on a misaligned stack */
#endif
static void end(int number, siginfo_t *info, void *context) {
  if (number == SIGILL && info->si_code > 0) {
    const unsigned char *code = info->si_addr;
    dprintf(notes, "! instruction %02x%02x%02x%02x\n! cpu", code[0], code[1], code[2], code[3]);
    print_feature_words(notes);
  }
  void *frames[32];
  dprintf(notes, "Native stack of the launcher:\n");
  backtrace_symbols_fd(frames + 2, backtrace(frames, 32) - 2, notes);
  _exit(128 + number);
}

static void catch_endings(void) {
  static const int endings[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGTRAP, SIGTERM};
  static char spare[1 << 18]; /* for a kernel that overflows its stack */
  void *frame;
  backtrace(&frame, 1); /* loads the unwinder while the heap is sound */
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
  struct sigaction action = {.sa_sigaction = end, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) sigaction(endings[i], &action, NULL);
}

static Tensor *tensor_in(char *memory, char *text) {
  Tensor *tensor = calloc(1, sizeof *tensor);
  int64_t *shape = calloc(strlen(text), sizeof *shape), *strides = calloc(strlen(text), sizeof *strides);
  *tensor = (Tensor){memory + strtoll(text, &text, 10), CPU, .lanes = 1, .shape = shape, .strides = strides};
  if (mprotect(memory + strtoll(text, &text, 10), 1, PROT_NONE)) add_to_error("can't make a guard page");
  tensor->code = strtol(text, &text, 10);
  tensor->bits = strtol(text, &text, 10);
  while (*text) shape[tensor->ndim++] = strtoll(text, &text, 10);
  for (int64_t axis = tensor->ndim, stride = 1; axis--; stride *= shape[axis]) strides[axis] = stride;
  return tensor;
}

static int answer(int socket) { return write(socket, error, strlen(error) + 1) > 0; }

int main(int argc, char **argv) {
  if (argc <= FIRST_TENSOR) return print_feature_words(STDOUT_FILENO), 0;
  int socket = atoi(argv[1]), count = argc - FIRST_TENSOR;
  notes = atoi(argv[2]);
  catch_endings();

  char *memory = mmap(NULL, atoll(argv[4]), PROT_READ | PROT_WRITE, MAP_SHARED, atoi(argv[3]), 0);
  if (memory == MAP_FAILED) return add_to_error("can't map the buffers"), answer(socket);
  void *library = dlopen(argv[5], RTLD_NOW);
  Entry entry = library ? (Entry)dlsym(library, argv[6]) : NULL;
  if (!entry) return add_to_error(dlerror()), answer(socket);
  supply(library, "__TVMBackendAllocWorkspace", allocate);
  supply(library, "__TVMBackendFreeWorkspace", release);
  supply(library, "__TVMBackendParallelLaunch", in_parallel);
  supply(library, "__TVMBackendParallelBarrier", meet);
  if (dlsym(library, "__TVMFFIFunctionCall")) add_to_error("the kernel calls a packed function, which takes TVM");

  Any arguments[count];
  for (int i = 0; i < count; i++) arguments[i] = (Any){TENSOR_POINTER, 0, tensor_in(memory, argv[FIRST_TENSOR + i])};
  for (char go; answer(socket) && read(socket, &go, 1) == 1;) {
    error[0] = 0;
    raise_inexact();
    if (entry(NULL, arguments, count, &(Any){0}) && !error[0]) add_to_error("the kernel failed, and gave no reason");
    fflush(stdout);
  }
  return 0;
}
