// What the library uses of CUDA and CUPTI, declared here so that building it needs no headers.
// Structures end after the last field that is read, and are the same in CUDA 12 and 13.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { COPY = 1, MEMSET = 2, CONCURRENT_KERNEL = 10, PEER_COPY = 22 };  // kinds of activity
enum { DRIVER_DOMAIN = 1, AT_EXIT = 1, FORCED = 1, INVALID_VALUE = 1 };
enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, HOST_MEMORY = 1 };  // of a pointer
enum { KERNEL_NODE = 0, COPY_NODE = 1, MEMSET_NODE = 2, EMPTY_NODE = 5 };

struct shape { unsigned grid[3], block[3]; };

struct kernel_activity {
    uint32_t kind, unread[3];
    uint64_t start_ns, end_ns, completed_ns;
    uint32_t device, context, stream;
    struct shape shape;
    uint32_t memory[4], correlation;
    uint64_t grid_id;
    const char *name;
};
struct memory_activity {  // a copy or a memset
    uint32_t kind;
    uint8_t direction;
    uint64_t bytes, start_ns, end_ns;
    uint32_t device, context, stream, correlation, peer_unread[3], peer_correlation;
};
struct call {
    uint32_t site;
    const char *function;
    const void *arguments;
    const int *status;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *shared_by_sites;
    uint32_t correlation;
};
struct plain_launch {  // of cuLaunchKernel, and without `extra` of cuLaunchCooperativeKernel
    void *function;
    struct shape shape;
    unsigned shared_bytes;
    void *stream, **parameters, **extra;
};
struct launch_config {
    struct shape shape;
    unsigned shared_bytes;
    void *stream, *attributes;
    unsigned attribute_count;
};
struct configured_launch {
    const struct launch_config *config;
    void *function, **parameters, **extra;
};
struct allocating_call { void *address; size_t bytes; };  // the address, or where it is returned
struct memset_call { uint64_t address; unsigned value; size_t count; };  // of cuMemsetD8 to D32
struct memset_node { uint64_t address; size_t pitch; unsigned value, bytes; size_t width, height; };
struct instantiation { void **executable, *graph; };
struct kernel_node {
    void *function;
    struct shape shape;
    unsigned shared_bytes;
    void **parameters, **extra, *kernel, *context;
};
struct checkpoint {
    size_t size;
    void *context;
    size_t spared_device_mb, spared_host_mb;
    uint8_t may_overwrite, optimisations;
    void *state;
};

#define DRIVER_CALLS(X) \
    X(cuDeviceGetCount, int *) \
    X(cuDeviceGetPCIBusId, char *, int, int) \
    X(cuCtxGetCurrent, void **) \
    X(cuCtxGetDevice, int *) \
    X(cuCtxSynchronize, void) \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, void *, void **, void **) \
    X(cuLaunchCooperativeKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, void *, void **) \
    X(cuLaunchKernelEx, const struct launch_config *, void *, void **, void **) \
    X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *) \
    X(cuFuncGetName, const char **, void *) \
    X(cuKernelGetName, const char **, void *) \
    X(cuFuncGetParamInfo, void *, size_t, size_t *, size_t *) \
    X(cuKernelGetParamInfo, void *, size_t, size_t *, size_t *) \
    X(cuPointerGetAttributes, unsigned, int *, void **, uint64_t) \
    X(cuGraphGetNodes, void *, void **, size_t *) \
    X(cuGraphNodeGetType, void *, int *) \
    X(cuGraphKernelNodeGetParams_v2, void *, struct kernel_node *) \
    X(cuGraphMemsetNodeGetParams, void *, struct memset_node *) \
    X(cuGraphClone, void **, void *) \
    X(cuGraphNodeFindInClone, void **, void *, void *) \
    X(cuGraphDestroyNode, void *) \
    X(cuGraphDestroy, void *) \
    X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long) \
    X(cuGraphUpload, void *, void *) \
    X(cuGraphLaunch, void *, void *) \
    X(cuGraphExecDestroy, void *)
#define CUPTI_CALLS(X) \
    X(cuptiSubscribe, void **, void (*)(void *, int, uint32_t, const struct call *), void *) \
    X(cuptiGetCallbackName, int, uint32_t, const char **) \
    X(cuptiEnableCallback, uint32_t, void *, int, uint32_t) \
    X(cuptiGetResultString, int, const char **) \
    X(cuptiGetTimestamp, uint64_t *) \
    X(cuptiActivityRegisterCallbacks, void (*)(uint8_t **, size_t *, size_t *), \
      void (*)(void *, uint32_t, uint8_t *, size_t, size_t)) \
    X(cuptiActivityEnable, int) \
    X(cuptiActivityFlushAll, uint32_t) \
    X(cuptiActivityGetNextRecord, uint8_t *, size_t, void **) \
    X(cuptiActivityGetNumDroppedRecords, void *, uint32_t, size_t *)
#define CHECKPOINT_CALLS(X) \
    X(cuptiCheckpointSave, struct checkpoint *) \
    X(cuptiCheckpointRestore, struct checkpoint *) \
    X(cuptiCheckpointFree, struct checkpoint *)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
DRIVER_CALLS(DECLARE) CUPTI_CALLS(DECLARE) CHECKPOINT_CALLS(DECLARE)

static int can_replay;  // the driver and CUPTI have all that a replay needs

// Finds the vendor's functions, and returns whether CUPTI has those of the timeline. A CUPTI that
// the program has loaded is taken before the one at `path`, since two would conflict.
static int load_vendor(const char *path)
{
#define LOAD(name, ...) is_whole &= library && (name = dlsym(library, #name));
    int is_whole = 1;
    void *library = dlopen(basename(path), RTLD_NOW | RTLD_NOLOAD) ?: dlopen(path, RTLD_NOW);
    CUPTI_CALLS(LOAD)
    Dl_info cupti;
    if (!is_whole || !dladdr(cuptiSubscribe, &cupti))
        return 0;
    char beside[PATH_MAX];
    int folder_length = basename(cupti.dli_fname) - cupti.dli_fname;
    snprintf(beside, sizeof beside, "%.*slibcheckpoint.so", folder_length, cupti.dli_fname);
    library = dlopen("libcuda.so.1", RTLD_NOW);
    DRIVER_CALLS(LOAD)
    library = dlopen(beside, RTLD_NOW);
    CHECKPOINT_CALLS(LOAD)
    can_replay = is_whole;
    return cuDeviceGetCount && cuDeviceGetPCIBusId;
}

static const char *cupti_error(int status)
{
    const char *name = "an unknown error";
    cuptiGetResultString(status, &name);
    return name;
}
