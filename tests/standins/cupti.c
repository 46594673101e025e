// Stands in for the CUDA driver, CUPTI and its checkpoints, as one library under three names.
//
// A kernel is a `struct function`. It takes a pointer and a duration, adds 1 to the integer there,
// and adds its energy to the card of cards.py. One with a work counter does nothing once that has
// run out, until a memset resets it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include "visible.h"

#define SEEN visible_cards("CUDA_VISIBLE_DEVICES")
#define FAULT(name) (getenv("CUPTI_FAULT") && !strcmp(getenv("CUPTI_FAULT"), name))

// An activity record, with the offsets of CUpti_ActivityKernel9 and CUpti_ActivityMemcpy6.
struct activity {
    uint32_t kind; uint8_t copy_kind; uint64_t bytes, start, end;
    uint32_t copy_device, unused, kernel_device, copy_correlation, stream;
    unsigned shape[6]; uint32_t memory[4], kernel_correlation; uint64_t grid_id; const char *name;
};
struct callback_data {
    int site; const char *name; const void *params; int *status; const char *symbol;
    void *context; uint32_t context_id; uint64_t *data; uint32_t correlation;
};
struct function { const char *name; double power_w; long idle_after, hangs_after, has_counter;
                  int *hidden_target; };
struct node { struct node *original; struct function *function; int *target; double duration_s;
              void *parameters[2]; int is_gone; };
struct graph { int count; struct node nodes[16]; };

int device_memory[16], managed_memory[16], host_memory[16], work_counter;

static const char *const CALLS[] = {0, "cuLaunchKernel", "cuLaunchKernelEx_ptsz", "cuGraphLaunch",
    "cuGraphInstantiateWithFlags", "cuGraphExecDestroy", "cuStreamBeginCapture_v2",
    "cuStreamEndCapture", "cuMemcpyHtoDAsync_v2", "cuCtxSynchronize", "cuDevicePrimaryCtxReset_v2",
    "cuMemsetD8Async", "cuMemHostAlloc", "cuMemHostRegister_v2", "cuMemHostUnregister"};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS, MOST_PENDING = 1 << 16 };
static void (*callback)(void *, int, uint32_t, struct callback_data *);
static void (*request)(uint8_t **, size_t *, size_t *);
static void (*complete)(void *, uint32_t, uint8_t *, size_t, size_t);
static int is_enabled[CALL_COUNT], is_traced[32], is_ready, is_capturing, pending_count;
static _Atomic uint32_t correlations;
static __thread uint32_t correlation, callbacks_under_way;
static struct activity pending[MOST_PENDING];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t busy_until_ns;
static double *card;  // its fifth number is the energy of its load

int cuptiGetTimestamp(uint64_t *ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return *ns = now.tv_sec * 1000000000ULL + now.tv_nsec, 0;
}

static uint64_t wait_until(uint64_t ns)
{
    struct timespec until = {ns / 1000000000, ns % 1000000000};
    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, 0)) {}
    return cuptiGetTimestamp(&ns), ns;
}

static void occupy(struct activity record, double duration_s, double power_w)
{
    uint64_t now_ns = wait_until(busy_until_ns ? busy_until_ns - 1000000 : 0);  // a short queue
    pthread_mutex_lock(&lock);
    record.start = now_ns > busy_until_ns ? now_ns : busy_until_ns;
    record.end = busy_until_ns = record.start + (uint64_t)(duration_s * 1e9);
    card[4] += power_w * duration_s;
    int is_hidden = callbacks_under_way && FAULT("silent");
    if (is_traced[record.kind] && !is_hidden && pending_count < MOST_PENDING)
        pending[pending_count++] = record;
    pthread_mutex_unlock(&lock);
}

// One that has been launched several times on end does nothing, or never ends, if it is so made.
static int run(struct function *function, unsigned grid, void **parameters)
{
    static struct function *last;
    static long repeats;
    repeats = function == last ? repeats + 1 : 0, last = function;
    int is_idle = function->idle_after && repeats >= function->idle_after;
    is_idle |= function->has_counter && work_counter++;
    if (function->hangs_after && repeats >= function->hangs_after)
        pause();
    ++**(int **)parameters[0];
    if (function->hidden_target)
        ++*function->hidden_target;
    struct activity record = {.kind = 10, .shape = {grid, 1, 1, 128, 1, 1},
                              .kernel_correlation = correlation, .name = function->name};
    occupy(record, is_idle ? 2e-5 : *(double *)parameters[1], is_idle ? 0 : function->power_w);
    return 0;
}

static int announce(int site, int id, const void *params, const char *symbol, int status)
{
    uint32_t own = correlation = site ? correlation : ++correlations;
    struct callback_data data = {site, CALLS[id], params, &status, symbol, .correlation = own};
    if (callback && is_enabled[id])
        callbacks_under_way++, callback(0, 1, id, &data), callbacks_under_way--;
    return correlation = own, status;
}
#define CALL(id, params, symbol, work) \
    (announce(0, id, params, symbol, 0), announce(1, id, params, symbol, work))

int cuInit(void)
{
    char path[4096];
    const char *hook = getenv("CUDA_INJECTION64_PATH");
    void *injected = hook ? dlopen(hook, RTLD_NOW) : 0;
    if (!SEEN.count)
        return 100;
    snprintf(path, sizeof path, "%s/%d", getenv("CARDS"), SEEN.cards[0]);
    card = mmap(0, 72, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (injected)
        ((int (*)(void))dlsym(injected, "InitializeInjection"))();
    return is_ready = 1, 0;
}
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = SEEN.count, is_ready ? 0 : 3; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuCtxGetCurrent(void **context) { return *context = device_memory, 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "Test GPU"), 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { return visible_address(SEEN, device, id), 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return visible_uuid(SEEN, device, uuid), 0; }

int cuCtxSynchronize(void)
{
    if (is_capturing)  // which spoils the capture
        abort();
    return CALL(9, 0, 0, (wait_until(busy_until_ns), 0));
}
int cuDevicePrimaryCtxReset_v2(void) { return CALL(10, 0, 0, pending_count = 0); }
int cuStreamBeginCapture_v2(void) { return CALL(6, 0, 0, (is_capturing = 1, 0)); }
int cuStreamEndCapture(void) { return CALL(7, 0, 0, is_capturing = 0); }

int cuLaunchKernel(struct function *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                   unsigned by, unsigned bz, unsigned shared, void *stream, void **values, void **extra)
{
    struct { void *f; unsigned sizes[7]; void *stream, **values, **extra; } params = {
        f, {gx, gy, gz, bx, by, bz, shared}, stream, values, extra};
    return CALL(1, &params, f->name, is_capturing ? 0 : run(f, gx, values));
}
int cuLaunchKernelEx(unsigned *config, struct function *f, void **values, void **extra)
{
    void *params[] = {config, f, values, extra};
    return CALL(2, params, f->name, run(f, config[0], values));
}
int cuLaunchCooperativeKernel(void) { return 801; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes)
{
    return CALL(8, 0, 0, (occupy((struct activity){1, 1, .copy_correlation = correlation},
                                 bytes / 1e9, 0), 0));
}
int cuMemHostAlloc(int **made, size_t bytes)
{
    void *params[] = {made, (void *)bytes};
    return CALL(12, params, 0, (*made = host_memory, 0));
}
int cuMemHostRegister_v2(void *start, size_t bytes)
{
    void *params[] = {start, (void *)bytes};
    return CALL(13, params, 0, 0);
}
int cuMemHostUnregister(void *start) { return CALL(14, &start, 0, 0); }
static int reset(int *address)
{
    *address = 0;
    return occupy((struct activity){2, .copy_correlation = correlation}, 1e-6, 0), 0;
}
int cuMemsetD8Async(int *address, unsigned char value, size_t count, void *stream)
{
    struct { int *address; unsigned char value, padding; size_t count; void *stream; } params = {
        address, value, 0xff, count, stream};
    return CALL(11, &params, 0, reset(address));
}

// Its functions are CUkernels, as those that the runtime launches are.
int cuFuncGetName(void) { return 400; }
int cuFuncGetParamInfo(void) { return 1; }
int cuKernelGetName(const char **name, struct function *f) { return *name = f->name, 0; }
int cuKernelGetParamInfo(void *f, size_t index, size_t *offset, size_t *bytes)
{
    return *offset = 8 * index, *bytes = 8, index < 2 ? 0 : 1;
}
int cuPointerGetAttributes(unsigned count, int *attributes, int **answers, int *pointer)
{
#define IS_IN(memory) (pointer >= memory && pointer < memory + 16)
    int type = IS_IN(host_memory) ? 1 : IS_IN(device_memory) || IS_IN(managed_memory) ? 2 : 0;
    for (unsigned i = 0; i < count; i++)
        *answers[i] = attributes[i] == 2 ? type : attributes[i] == 8 ? IS_IN(managed_memory) : 0;
    return 0;
}

struct graph *new_graph(void) { return calloc(1, sizeof(struct graph)); }
void add_node(struct graph *graph, struct function *function, int *target, double duration_s)
{
    graph->nodes[graph->count++] = (struct node){0, function, target, duration_s};
}
static int copy_graph(struct graph **clone, struct graph *graph)
{
    *(*clone = new_graph()) = *graph;
    for (struct node *node = (*clone)->nodes; node < (*clone)->nodes + graph->count; node++) {
        node->original = graph->nodes + (node - (*clone)->nodes);
        node->parameters[0] = &node->target, node->parameters[1] = &node->duration_s;
    }
    return 0;
}
int cuGraphClone(struct graph **clone, struct graph *graph)
{
    for (int i = 0; i < graph->count; i++)
        if (!graph->nodes[i].target)  // a node that allocates
            return 801;
    return copy_graph(clone, graph);
}
int cuGraphNodeFindInClone(struct node **found, struct node *original, struct graph *clone)
{
    for (*found = clone->nodes; *found < clone->nodes + clone->count; ++*found)
        if ((*found)->original == original)
            return 0;
    return 1;
}
int cuGraphGetNodes(struct graph *graph, struct node **nodes, size_t *count)
{
    for (int i = 0; nodes && i < graph->count; i++)
        nodes[i] = graph->nodes + i;
    return *count = graph->count, 0;
}
int cuGraphNodeGetType(struct node *node, int *type)
{
    return *type = node->function ? 0 : node->target == &work_counter ? 2 : 3, 0;
}
int cuGraphMemsetNodeGetParams(struct node *node, void *params)
{
    struct { int *address; size_t pitch; unsigned value, bytes; size_t width, height; } own = {
        node->target, 0, 0, 1, 4, 1};
    return memcpy(params, &own, sizeof own), 0;
}
int cuGraphKernelNodeGetParams_v2(struct node *node, void *params)
{
    struct { void *f; unsigned sizes[7]; void **values, **extra, *kernel, *context; } own = {
        0, {64, 1, 1, 128, 1, 1}, node->parameters, 0, node->function};
    return memcpy(params, &own, sizeof own), 0;
}
int cuGraphDestroyNode(struct node *node) { return node->is_gone = 1, 0; }
int cuGraphDestroy(struct graph *graph) { return memset(graph, 0xff, sizeof *graph), 0; }
int cuGraphInstantiateWithFlags(struct graph **made, struct graph *graph, uint64_t flags)
{
    void *params[] = {made, graph, 0};
    return CALL(4, params, 0, copy_graph(made, graph));
}
int cuGraphExecDestroy(struct graph *graph) { return CALL(5, &graph, 0, cuGraphDestroy(graph)); }
static int run_graph(struct graph *graph)
{
    for (struct node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->function && !node->is_gone)
            run(node->function, 64, node->parameters);
        else if (node->target == &work_counter && !node->is_gone)
            reset(node->target);
    return 0;
}
int cuGraphUpload(void) { return 0; }
int cuGraphLaunch(struct graph *graph, void *stream) { return CALL(3, &graph, 0, run_graph(graph)); }

int cuptiSubscribe(void **handle, void *function, void *data)
{
    return FAULT("taken") ? 39 : (*handle = callback = function, 0);
}
int cuptiGetResultString(int status, const char **name)
{
    *name = status == 8 ? "CUPTI_ERROR_OUT_OF_MEMORY" : status == 39
        ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" : "CUPTI_ERROR_UNKNOWN";
    return 0;
}
int cuptiGetCallbackName(int domain, uint32_t id, const char **name)
{
    return id < CALL_COUNT ? (*name = CALLS[id], 0) : 1;
}
int cuptiEnableCallback(int is_on, void *handle, int domain, int id) { return is_enabled[id] = is_on, 0; }
int cuptiActivityRegisterCallbacks(void *give, void *take) { return request = give, complete = take, 0; }
int cuptiActivityEnable(int kind) { return is_traced[kind] = 1, 0; }
int cuptiActivityGetNumDroppedRecords(void *context, int stream, size_t *count) { return *count = 0; }
int cuptiActivityGetNextRecord(struct activity *buffer, size_t used, struct activity **record)
{
    *record = *record ? *record + 1 : buffer;
    return (size_t)(*record - buffer) < used / sizeof **record ? 0 : 12;
}
int cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&lock);
    for (size_t first = 0, count; first < (size_t)pending_count; first += count) {
        uint8_t *buffer;
        size_t bytes, most;
        request(&buffer, &bytes, &most);
        count = pending_count - first < bytes / sizeof *pending ? pending_count - first
                                                                : bytes / sizeof *pending;
        memcpy(buffer, pending + first, count * sizeof *pending);
        complete(0, 0, buffer, bytes, count * sizeof *pending);
    }
    pending_count = 0;
    return pthread_mutex_unlock(&lock);
}

static int *const SAVED[] = {device_memory, managed_memory, host_memory};  // as seen on an H100
struct checkpoint { size_t size; void *context; size_t reserved[2]; uint8_t options[2]; int *saved; };
int cuptiCheckpointSave(struct checkpoint *checkpoint)
{
    if (!checkpoint->context)  // as CUPTI 13.0.85 answers on an H100
        return 15;
    if (FAULT("full") || checkpoint->size != sizeof *checkpoint || checkpoint->saved)
        return 8;
    checkpoint->saved = malloc(3 * sizeof device_memory);
    for (int i = 0; i < 3; i++)
        memcpy(checkpoint->saved + 16 * i, SAVED[i], sizeof device_memory);
    return 0;
}
int cuptiCheckpointRestore(struct checkpoint *checkpoint)
{
    for (int i = 0; i < 3 && !FAULT("lost"); i++)
        memcpy(SAVED[i], checkpoint->saved + 16 * i, sizeof device_memory);
    return FAULT("lost") ? 999 : 0;
}
int cuptiCheckpointFree(struct checkpoint *checkpoint) { return free(checkpoint->saved), 0; }
